"""The fixed-point net: the C core's layers, from Python."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab._native import ffi, lib
from trimtab.errors import Error
from trimtab.files import PathLike
from trimtab.net import formats
from trimtab.net.spec import BaseNet, Floats, as_rows, as_targets, check_values

_DOUBLES = ffi.typeof("double[]")
_WORDS = ffi.typeof("int32_t[]")
_CACHE_LINE = 16  # words


class Net(BaseNet):
    """A two-layer net in integer arithmetic, which gives the same bits here and on every chip."""

    use_vectors: int = lib.tt_host_has_vectors()  # 0: none, 1: AVX2 or NEON, 2: AVX-512 too
    """Whether new nets run on AVX2. The bits are the same either way."""

    def predict(self, x: ArrayLike) -> Floats:
        """The outputs for rows of inputs in [-1, 1]."""
        spec = self._spec
        rows = as_rows("x", x, spec.inputs)
        y = np.empty((*rows.shape[:-1], spec.outputs))
        if lib.tt_host_predict(
            self._host,
            ffi.from_buffer(rows),
            rows.itemsize == 4,
            rows.size // spec.inputs,
            ffi.from_buffer(_DOUBLES, y),
        ):
            check_values(x=rows)
        return y

    def learn(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """One step of backpropagation a row, in order. Gives each row's output before its step."""
        spec = self._spec
        rows = as_rows("x", x, spec.inputs)
        targets = as_targets(y, rows, spec.outputs)
        if rows.itemsize != targets.itemsize:
            rows, targets = np.asarray(rows, np.float64), np.asarray(targets, np.float64)
        outputs = np.empty(targets.shape)
        if lib.tt_host_learn(
            self._host,
            ffi.from_buffer(rows),
            ffi.from_buffer(targets),
            rows.itemsize == 4,
            rows.size // spec.inputs,
            ffi.from_buffer(_DOUBLES, outputs),
        ):
            check_values(x=rows, y=targets)
        return outputs

    def export(self, folder: PathLike, name: str = "model") -> list[Path]:
        """Write C that starts from this net's present state, and give the paths of its files."""
        from trimtab.net.source import net_sources, write_sources

        return write_sources(folder, net_sources(self._spec, self.state, name))

    @property
    def native(self) -> tuple[int, int]:
        """Addresses of `tt_host_predict` and of this net, good until its weights are assigned."""
        predict = ffi.addressof(lib, "tt_host_predict")
        return int(ffi.cast("uintptr_t", predict)), int(ffi.cast("uintptr_t", self._host))

    @property
    def state(self) -> NDArray[np.int32]:
        """Weights and momentum as the core holds them. On a chip, `model_save` gives the same."""
        state = np.empty(self._state_size(), np.int32)
        lib.tt_host_save(self._host, ffi.from_buffer(_WORDS, state))
        return state

    @state.setter
    def state(self, values: ArrayLike) -> None:
        state, size = np.asarray(values), self._state_size()
        if (
            state.shape != (size,)
            or state.dtype.kind != "i"
            or np.any((state < -(2**30)) | (state >= 2**30))
        ):
            raise Error(
                f"The state of this net is {size} integers of 31 bits. "
                "Take it from a net with the same arguments."
            )
        lib.tt_host_load(self._host, ffi.from_buffer(_WORDS, state.astype(np.int32)))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._spec, self.state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._spec = saved[0]
        self._allocate()
        self.state = saved[1]

    def _state_size(self) -> int:
        layers = (self._host.net.hidden, self._host.net.output)
        return sum(
            each.units * (each.inputs + each.bias) * (1 + bool(each.follow)) for each in layers
        )

    def _allocate(self) -> None:
        host = ffi.new("tt_host_net *", (formats.constants(self._spec), self.use_vectors))
        memory = ffi.new(_WORDS, lib.tt_host_words(host) + _CACHE_LINE)
        host.weights = memory + -int(ffi.cast("uintptr_t", memory)) // 4 % _CACHE_LINE
        self._host, self._memory = host, memory

    def _start(self, matrices: list[Floats]) -> None:
        layers = zip(self._spec.layers(), matrices, strict=True)
        parts = [(matrix * layer.gains / layer.limit).ravel() for layer, matrix in layers]
        words = np.rint(np.concatenate(parts) * formats.WEIGHT_ONE).astype(np.int32)
        self._allocate()
        lib.tt_host_set(self._host, ffi.from_buffer(_WORDS, words))

    def _weights(self) -> list[Floats]:
        layers = self._spec.layers()
        sizes = [math.prod(layer.shape) for layer in layers]
        words = np.empty(sum(sizes), np.int32)
        lib.tt_host_get(self._host, ffi.from_buffer(_WORDS, words))
        return [
            part.reshape(layer.shape) / formats.WEIGHT_ONE * layer.limit / layer.gains
            for layer, part in zip(layers, np.split(words, sizes[:1]), strict=True)
        ]
