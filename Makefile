# Everything installs into .venv; nothing goes system-wide.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
C_FILES = $(shell git ls-files --cached --others --exclude-standard '*.c' '*.h' '*.ino')

.PHONY: demo test lint format install dev clean

demo: install
	$(BIN)/trimtab demo

test: dev
	$(BIN)/pytest --numprocesses auto

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/clang-tidy --quiet $(wildcard csrc/*.c pybind/*.c) -- -std=c99 -Icsrc -Ipybind

format: dev
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(C_FILES)

install: .venv/.installed
dev: .venv/.dev

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.installed: pyproject.toml $(wildcard csrc/* pybind/*.*) | $(BIN)/uv
	$(INSTALL) --reinstall-package trimtab --editable .
	@touch $@

.venv/.dev: pyproject.toml | .venv/.installed
	$(INSTALL) --editable '.[gym,bench]' --group dev
	@touch $@

clean:
	rm -rf .venv build dist
