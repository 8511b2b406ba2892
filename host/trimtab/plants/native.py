"""Compiles any plant function behind one C signature, so that one compiled loop serves them all."""

import sys
import warnings
from collections.abc import Callable
from functools import cache, lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import overload, register_jitable
from numba.np.unsafe.ndarray import to_fixed_tuple

from trimtab.plants import caching
from trimtab.plants.plant import SLOTS, TABLES, Step

_BUFFER = types.voidptr
_SIGNATURE = types.intc(_BUFFER, _BUFFER, _BUFFER, _BUFFER, types.float64)
_admitted: dict[FunctionType, FunctionType] = {}


def _admit(function: Any) -> Any:
    """`function` in a form that compiled code can call, along with the plain helpers that it calls.

    What Numba is told holds for the whole process, so it is told only of our own functions and of
    private copies of the user's.
    """
    if not isinstance(function, FunctionType) or _is_installed(function):
        return function
    if function in _admitted:
        return _admitted[function]
    code, cells = function.__code__, function.__closure__ or ()
    scope, closure = dict(function.__globals__), tuple(CellType() for _ in cells)
    copy = FunctionType(code, scope, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    admitted = _admitted[function] = function if _is_built_in(function) else copy
    ours = function.__module__.startswith("trimtab.")
    register_jitable(boundscheck=not ours, error_model="numpy")(admitted)
    names = _names(code)
    stand_ins = {id(np): _NUMPY, id(np.clip): _clip} if "clip" in names else {id(np.clip): _clip}
    for name in names & scope.keys():
        scope[name] = stand_ins.get(id(scope[name])) or _admit(scope[name])
    for cell, old in zip(closure, cells, strict=True):
        cell.cell_contents = stand_ins.get(id(old.cell_contents)) or _admit(old.cell_contents)
    return admitted


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that it and its inner functions use."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _is_built_in(function: Callable[..., Any]) -> bool:
    """Whether it is ours, and is the same in every process."""
    name = getattr(function, "__qualname__", "<plant>")
    return function.__module__.startswith("trimtab.") and "<" not in name


def _is_installed(function: FunctionType) -> bool:
    """Whether it is a library's. Those are left alone: Numba knows them, or never will."""
    library = function.__module__.partition(".")[0]
    return library in sys.stdlib_module_names or library in ("numpy", "scipy", "numba")


def _store(measured: Any, y: Any) -> None:
    """Copy a number, or a sequence of numbers, into `y`."""


@overload(_store)
def _store_typed(measured, y):  # type: ignore[no-untyped-def]
    def one(measured, y):  # type: ignore[no-untyped-def]
        y[0] = measured

    def several(measured, y):  # type: ignore[no-untyped-def]
        for i in range(len(y)):
            y[i] = measured[i]

    def mixed(measured, y):  # type: ignore[no-untyped-def]
        i = 0
        for value in literal_unroll(measured):
            y[i] = value
            i += 1  # noqa: SIM113

    if isinstance(measured, types.Number):
        return one
    return mixed if isinstance(measured, types.Tuple) else several


def _clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    """Stands in for `np.clip`. Plants often clip a number, and Numba clips only arrays."""


@overload(_clip)
def _clip_typed(a, a_min, a_max, out=None):  # type: ignore[no-untyped-def]
    if all(isinstance(value, types.Number) for value in (a, a_min, a_max)):
        return lambda a, a_min, a_max, out=None: min(max(a, a_min), a_max)
    return lambda a, a_min, a_max, out=None: np.clip(a, a_min, a_max, out)


_NUMPY = ModuleType("numpy")
vars(_NUMPY).update(vars(np), clip=_clip)


@lru_cache(maxsize=64)
def compiled(
    function: Callable[..., Any], states: int, commands: int, parameters: int, outputs: int
) -> tuple[Step | None, str]:
    """The step, or None and why Numba refused."""
    function = _admit(function)
    edition = caching.edition()  # Numba's disk cache tells functions apart by what they enclose
    pick: Any = 0 if commands == 1 else ()  # a number, or the whole array

    def step(x: Any, u: Any, p: Any, y: Any, dt: float) -> int:
        values = to_fixed_tuple(numba.carray(p, parameters, types.float64), parameters)
        command = numba.carray(u, commands, types.float64)[pick]
        arguments = (numba.carray(x, states, types.float64), command, dt) + values  # noqa: RUF005
        try:
            measured = function(*arguments)
        except Exception:
            return 0
        _store(measured, numba.carray(y, outputs, types.float64))
        return 1 + 0 * edition

    try:
        return _pointer(step, function), ""
    except Exception as error:  # Numba refuses code with many kinds of exception
        return None, _reason(error)


@cache
def tabled(function: Callable[..., float]) -> Step:
    """The step of a `Tabled` plant, which finds its tables behind its parameters."""
    function, edition = _admit(function), caching.edition()

    def step(x: Any, u: Any, p: Any, y: Any, dt: float) -> int:
        length, states = numba.carray(p, TABLES, types.float64)[SLOTS:]
        state = numba.carray(x, int(states), types.float64)
        row, command = (
            numba.carray(p, int(length), types.float64),
            numba.carray(u, 1, types.float64),
        )
        numba.carray(y, 1, types.float64)[0] = function(state, command[0], dt, row)
        return 1 + 0 * edition

    return _pointer(step, function)


def _pointer(step: Step, function: Callable[..., Any]) -> Step:
    """A user's function may depend on files that we cannot see, so only ours are kept on disk."""
    step.__qualname__ = f"step_{getattr(function, '__qualname__', '<plant>')}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        native = numba.cfunc(_SIGNATURE, cache=_is_built_in(function), error_model="numpy")(step)
    pointer = native.ctypes
    pointer.owner = native
    return cast(Step, pointer)


def _reason(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    useful = [line for line in lines if "Untyped" in line or "Unknown" in line or "nsupp" in line]
    return (useful or lines or [type(error).__name__])[0]
