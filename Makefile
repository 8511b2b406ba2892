# Everything installs into .venv; nothing goes system-wide.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
INCLUDES = $(addprefix -I,$(wildcard csrc/*) pybind)
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.h' '*.ino')

.PHONY: demo test slow foreign sanitize lint format install dev clean

demo: install
	$(BIN)/trimtab demo

test: dev
	$(BIN)/pytest --numprocesses auto -m "not slow and not foreign"

# `.ci/tools` installs the programs that these need. docs/architecture.md lists Debian's.
slow foreign: dev
	PATH="$(CURDIR)/build/tools/bin:$$PATH" $(BIN)/pytest --numprocesses auto -m $@

# The tests that drive the C in this process, on a build with ASan, UBSan and line counts.
SANITIZED := build/sanitized
SANITIZE := -O0 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	--coverage -fkeep-inline-functions
C_TESTS := tests/control tests/group/test_group_control.py tests/group/test_group_boards.py \
	tests/net/test_net.py tests/hw/link \
	-m "not slow" -k "not (emu or 1e8 or 100000 or benchmark or another_version)"

sanitize: dev
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED)
	$(BIN)/python pybind/generate.py $(SANITIZED)/_native.c
	gcc $(SANITIZE) -shared -fPIC $(INCLUDES) -o $(SANITIZED)/_native.so \
		-I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		$(SANITIZED)/_native.c $(wildcard csrc/device/*.c pybind/*.c)
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 \
		$(BIN)/pytest -p sanitized --capture sys --numprocesses auto $(C_TESTS)
	$(BIN)/gcovr $(SANITIZED) --filter pybind/
	$(BIN)/gcovr $(SANITIZED) --filter csrc/ --fail-under-line 95

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/clang-tidy --quiet $(wildcard csrc/*/*.c pybind/*.c) -- -std=c99 $(INCLUDES)

format: dev
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_FILES)

install: .venv/.installed
dev: .venv/.dev

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.installed: pyproject.toml $(wildcard csrc/*/* pybind/*.*) | $(BIN)/uv
	$(INSTALL) --reinstall-package trimtab --editable .
	@touch $@

.venv/.dev: pyproject.toml | .venv/.installed
	$(INSTALL) --editable '.[gym,bench,mujoco,dashboard]' --group dev
	@touch $@

clean:
	rm -rf .venv build dist
