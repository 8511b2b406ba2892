"""The fixed-point net: the C core's layers, from Python."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab._native import ffi, lib
from trimtab.core import formats
from trimtab.errors import Error
from trimtab.files import PathLike
from trimtab.netspec import BaseNet, Floats, as_rows, as_targets, check_values

_DOUBLES = ffi.typeof("double[]")
_WORDS = ffi.typeof("int32_t[]")
_CACHE_LINE = 16  # words


class Net(BaseNet):
    """A two-layer net in integer arithmetic, which gives the same bits here and on every chip."""

    use_vectors = bool(lib.tt_host_has_vectors())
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
        from trimtab.core.net_source import net_sources, write_sources

        return write_sources(folder, net_sources(self._spec, self.state, name))

    @property
    def native(self) -> tuple[int, int]:
        """Addresses of `tt_host_predict` and of this net, good until its weights are assigned."""
        predict = ffi.addressof(lib, "tt_host_predict")
        return int(ffi.cast("uintptr_t", predict)), int(ffi.cast("uintptr_t", self._host))

    @property
    def state(self) -> NDArray[np.int32]:
        """The weights and momentum as the core holds them; `model_save` gives the same on a chip."""
        state = np.empty(sum(np.prod(shape) for shape in self._state_shapes()), np.int32)
        lib.tt_host_save(self._host, ffi.from_buffer(_WORDS, state))
        return state

    @state.setter
    def state(self, values: ArrayLike) -> None:
        state = np.asarray(values)
        size = sum(np.prod(shape) for shape in self._state_shapes())
        if (
            state.shape != (size,)
            or state.dtype.kind != "i"
            or (state != state.astype(np.int32)).any()
        ):
            raise Error(
                f"The state of this net is {size} 32-bit integers. Take it from a net with the same arguments."
            )
        host = ffi.new("tt_host_net *", (formats.constants(self._spec), self.use_vectors))
        memory = ffi.new(_WORDS, lib.tt_host_words(host) + _CACHE_LINE)
        host.weights = memory + -int(ffi.cast("uintptr_t", memory)) // 4 % _CACHE_LINE
        lib.tt_host_load(host, ffi.from_buffer(_WORDS, state.astype(np.int32)))
        self._host, self._memory = host, memory

    def __getstate__(self) -> tuple[Any, ...]:
        return self._spec, self.state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        self._spec, self.state = saved

    def _state_shapes(self) -> list[tuple[int, int, int]]:
        """For each layer: units, columns, and whether a weight comes alone or with its goal."""
        return [
            (layer.units, layer.inputs + layer.bias, 2 if layer.follow else 1)
            for layer in formats.constants(self._spec)[:2]
        ]

    def _start(self, matrices: list[Floats]) -> None:
        layers = zip(self._spec.layers(), matrices, self._state_shapes(), strict=True)
        self.state = np.concatenate(
            [
                np.rint(matrix * layer.gains / layer.limit * formats.WEIGHT_ONE).repeat(shape[2])
                for layer, matrix, shape in layers
            ]
        ).astype(np.int32)

    def _weights(self) -> list[Floats]:
        shapes = self._state_shapes()
        parts = np.split(self.state, [np.prod(shapes[0])])
        return [
            part.reshape(shape)[..., 0] / formats.WEIGHT_ONE * layer.limit / layer.gains
            for layer, part, shape in zip(self._spec.layers(), parts, shapes, strict=True)
        ]
