"""A number type for Numba that holds WIDTH floats, and computes with them all at once.

Each step of a model waits on the step before, so one run leaves most of a processor idle. With this
type the model's own code runs several sets of terms side by side, in about the time of one.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

WIDTH = 4
_FLOATS, _INDICES = (ir.VectorType(one, WIDTH) for one in (ir.DoubleType(), ir.IntType(32)))
_EACH = [ir.IntType(32)(lane) for lane in range(WIDTH)]
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(9)]  # good to 5e-14 within ±π/2


class Lanes(types.Type):  # type: ignore[misc]
    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Number) else None


_LANES = Lanes("trimtab.Lanes")
register_model(Lanes)(partial(models.PrimitiveModel, be_type=_FLOATS))


def _gathered(builder: ir.IRBuilder, values: list[ir.Value]) -> ir.Value:
    vector = _FLOATS(ir.Undefined)
    for lane, value in zip(_EACH, values, strict=True):
        vector = builder.insert_element(vector, value, lane)
    return vector


@lower_cast(types.Number, Lanes)  # type: ignore[untyped-decorator]
def _in_every_lane(context: Any, builder: ir.IRBuilder, kind: Any, _: Any, value: Any) -> ir.Value:
    return _gathered(builder, [context.cast(builder, value, kind, types.float64)] * WIDTH)


def _define(build: Callable[..., ir.Value], *functions: Any, result: types.Type = _LANES) -> None:
    """Make `functions` take lanes, beside any plain number. `build` emits their instructions."""

    def typer(a: Any, b: Any = None) -> Any:
        kinds = [a] if b is None else [a, b]
        return result(*[_LANES] * len(kinds)) if _LANES in kinds else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return build(builder, *values)

    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, Lanes)(lower)
        lower_builtin(function, Lanes, Lanes)(lower)


def _arithmetic(name: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return getattr(builder, name)(a, b, flags=("contract",))


def _llvm(name: str, builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{WIDTH}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a])


def _extreme(sign: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """As Python's `min` and `max`, it gives `a` if either is NaN."""
    return builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _any_differ(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """A branch is taken if any lane needs it, so it must leave the others as they are."""
    mask = builder.bitcast(builder.fcmp_unordered("!=", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


def _sine(shift: float, builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    """By its series, since the C library would take one lane at a time."""
    add, times = (partial(_arithmetic, name, builder) for name in ("fadd", "fmul"))
    a = add(a, _FLOATS(shift))
    turns = _llvm("floor", builder, add(times(a, _FLOATS(1 / math.pi)), _FLOATS(0.5)))
    near = add(a, times(turns, _FLOATS(-math.pi)))
    square, total = times(near, near), _FLOATS(0.0)
    for term in reversed(_SINE):
        total = add(times(total, square), _FLOATS(term))
    even = times(_llvm("floor", builder, times(turns, _FLOATS(0.5))), _FLOATS(2.0))
    sign = add(times(builder.fsub(even, turns), _FLOATS(2.0)), _FLOATS(1.0))
    return times(times(total, near), sign)


_define(partial(_arithmetic, "fadd"), operator.add, operator.iadd)
_define(partial(_arithmetic, "fsub"), operator.sub, operator.isub)
_define(partial(_arithmetic, "fmul"), operator.mul, operator.imul)
_define(partial(_arithmetic, "fdiv"), operator.truediv, operator.itruediv)
_define(ir.IRBuilder.fneg, operator.neg)
_define(partial(_extreme, "<"), min, np.minimum)
_define(partial(_extreme, ">"), max, np.maximum)
_define(_any_differ, operator.ne, result=types.boolean)
_define(partial(_llvm, "fabs"), abs)
_define(partial(_llvm, "floor"), math.floor)
_define(partial(_llvm, "exp"), math.exp)
_define(partial(_llvm, "sqrt"), np.sqrt)
_define(partial(_sine, 0.0), math.sin, np.sin)
_define(partial(_sine, math.pi / 2), math.cos)


def _address(context: Any, builder: ir.IRBuilder, kind: Any, table: Any, row: Any) -> ir.Value:
    """Of a row in a table that is WIDTH wide."""
    first = context.make_array(kind)(context, builder, table).data
    return builder.gep(builder.bitcast(first, _FLOATS.as_pointer()), [row])


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, table: Any, row: Any) -> Any:
    """`table[row]`, where the table has a column for each lane."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.load(_address(context, builder, table, *values), align=8)

    return _LANES(table, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """`table[row] = value`."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        builder.store(values[2], _address(context, builder, table, *values[:2]), align=8)
        return context.get_dummy_value()

    return types.none(table, types.intp, _LANES), build


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def rows(_: Any, table: Any, count: Any) -> Any:
    """`table[:count]` as a tuple. The count has to be a constant."""
    kind = types.UniTuple(_LANES, count.literal_value)

    def build(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        indices = map(values[1].type, range(len(kind)))
        places = (_address(context, builder, table, values[0], row) for row in indices)
        return context.make_tuple(builder, kind, [builder.load(one, align=8) for one in places])

    return kind(table, count), build


@intrinsic  # type: ignore[untyped-decorator]
def take(_: Any, array: Any, at: Any) -> Any:
    """`array[at]` for each lane's own index, held within the array."""

    def build(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        row = context.make_array(array)(context, builder, values[0])
        size, step = (builder.extract_value(one, 0) for one in (row.shape, row.strides))
        last = builder.fsub(context.cast(builder, size, types.intp, _LANES), _FLOATS(1.0))
        held = _extreme("<", builder, last, _extreme(">", builder, _FLOATS(0.0), values[1]))
        whole = builder.fptosi(held, _INDICES)
        each = (builder.sext(builder.extract_element(whole, lane), step.type) for lane in _EACH)
        places = (cgutils.pointer_add(builder, row.data, builder.mul(one, step)) for one in each)
        return _gathered(builder, [*map(builder.load, places)])

    return _LANES(array, _LANES), build
