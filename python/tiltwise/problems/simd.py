"""Vector instructions for Numba kernels.

A *pack* is eight floats, its *lanes*, that add, subtract, multiply and divide as one value. Loops
over packs read like scalar code, and LLVM maps them to the vector registers the processor has.
Written this way, speed does not hang on the auto-vectoriser, which gives up on short loops and on
`exp`.

`Packs` is a bare pointer: ``p[k]`` is a pack, and ``p + k`` points further on. Nothing checks its
bounds, so each kernel module sizes its own arrays, in the Python function next to the kernel.
"""

import math
import operator
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from tiltwise.checks import Array

LANES = 8

type Pack = Any
type Packs = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}  # no exceptions, no allocation
_FUSE = ("contract",)  # allow fused multiply-adds, and no other reordering


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls: on first use, cached on disk, free of the GIL."""
    # Numba's cache watches only a kernel's own file, but kernels draw on their neighbours too.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable directory: compile in each process
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Mark a function that kernels call. It is compiled, and cached, as part of them."""
    return register_jitable(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A `subroutine` that is copied into its callers: for inner loops, or a lone caller.

    Numba optimises a subroutine again inside each function above it, so a shallow tree of calls
    compiles sooner.
    """
    return njit(inline="always", **_OPTIONS)(function)


def workspace(count: int) -> Array:
    """Zeros, in which `aligned` finds room for `count` packs."""
    return np.zeros((count + 1) * LANES)


def writable(array: Array) -> Array:
    """`array`, or a copy if its flags would make Numba compile a kernel a second time."""
    return array if array.flags.carray else array.copy()


def _new_type(name: str, representation: ir.Type) -> Any:
    kind = type(name, (types.Type,), {"__module__": __name__})
    register_model(kind)(lambda manager, t: models.PrimitiveModel(manager, t, representation))
    return kind(name)


_pack = _new_type("Pack", _VECTOR)
_packs = _new_type("Packs", _VECTOR.as_pointer())
_float = types.float64


def _define(operation: Any, result: Any, arguments: Sequence[Any], emit: Any) -> None:
    """Teach Numba an operator. `emit(builder, *values)` writes its instructions."""

    def accept(first: Any, second: Any, third: Any = None) -> Any:
        given = [types.unliteral(t) for t in (first, second, third) if t is not None]
        return result(*arguments) if given == list(arguments) else None

    type_callable(operation)(lambda context: accept)
    lower_builtin(operation, *arguments)(lambda context, builder, _, values: emit(builder, *values))


def _function(signature: Any, emit: Any) -> Any:
    """A function that compiled code can call. `emit` is as for `_define`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *values)

    typers = (lambda _, a: (signature, lower), lambda _, a, b: (signature, lower))
    return intrinsic(typers[len(signature.args) - 1])


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """The chosen lanes of two packs, numbered 0 to 15."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _spread(builder: Any, value: Any) -> Any:
    """A pack as it is, or a float in every lane."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_constant(0), value, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [float(value)] * LANES)


def _load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(builder.gep(pointer, [index]), align=8)


def _store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    # Loops over packs gain nothing from being unrolled, and compile in half the time without it.
    builder.function.attributes.add("optsize")
    builder.store(_spread(builder, value), builder.gep(pointer, [index]), align=8)


def _define_arithmetic(name: str, instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(_spread(builder, a), _spread(builder, b), flags=_FUSE)

    for operation in (getattr(operator, name), getattr(operator, "i" + name)):
        for arguments in ((_pack, _pack), (_pack, _float), (_float, _pack)):
            _define(operation, _pack, arguments, emit)


_define_arithmetic("add", "fadd")
_define_arithmetic("sub", "fsub")
_define_arithmetic("mul", "fmul")
_define_arithmetic("truediv", "fdiv")
_define(operator.add, _packs, (_packs, types.intp), lambda builder, p, k: builder.gep(p, [k]))
_define(
    operator.sub,
    _packs,
    (_packs, types.intp),
    lambda builder, p, k: builder.gep(p, [builder.neg(k)]),
)
_define(operator.getitem, _pack, (_packs, types.intp), _load)
_define(operator.setitem, types.none, (_packs, types.intp, _pack), _store)
_define(operator.setitem, types.none, (_packs, types.intp, _float), _store)


def _pointer_into_array(alignment: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.ptrtoint(data, ir.IntType(64))
        gap = builder.and_(builder.neg(address), address.type(alignment - 1))
        return builder.inttoptr(builder.add(address, gap), _VECTOR.as_pointer())

    def accept(context: Any, array: Any) -> Any:
        return (_packs(array), lower) if (array.dtype, array.layout) == (_float, "C") else None

    return intrinsic(accept)


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2^k exp(r), with k the nearest integer to x / log 2 and a Taylor series in r."""

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)

    for beyond, limit in (("<", -709.0), (">", 710.0)):  # where 2^k has the bits of 0 and of inf
        x = builder.select(builder.fcmp_ordered(beyond, x, _constant(limit)), _constant(limit), x)
    rounder = _constant(1.5 * 2**52 + 1023)  # adding it leaves k's exponent field in the low bits
    rounded = multiply_add(x, _constant(1 / math.log(2)), rounder)
    r = multiply_add(builder.fsub(rounded, rounder), _constant(-math.log(2)), x)
    series = _constant(1 / math.factorial(12))
    for power in reversed(range(12)):
        series = multiply_add(series, r, _constant(1 / math.factorial(power)))
    scale = builder.shl(builder.bitcast(rounded, _BITS), ir.Constant(_BITS, [52] * LANES))
    return builder.fmul(series, builder.bitcast(scale, _VECTOR))


def _lane_sum(builder: Any, value: Any) -> Any:
    for bit in (4, 2, 1):
        value = builder.fadd(value, _shuffle(builder, value, value, [k ^ bit for k in range(8)]))
    return builder.extract_element(value, ir.IntType(32)(0))


def _transpose(builder: Any, source: Any, target: Any) -> None:
    """Swap each bit of the row number, in turn, with that bit of the lane number."""
    rows = [_load(builder, source, ir.IntType(32)(k)) for k in range(LANES)]
    for bit in (1, 2, 4):
        low = [LANES + (k ^ bit) if k & bit else k for k in range(LANES)]
        high = [LANES + k if k & bit else k ^ bit for k in range(LANES)]
        rows = [
            _shuffle(builder, rows[k & ~bit], rows[k | bit], high if k & bit else low)
            for k in range(LANES)
        ]
    for k, row in enumerate(rows):
        _store(builder, target, ir.IntType(32)(k), row)


# packs(array): a C-contiguous float array, seen as packs.
packs = _pointer_into_array(8)
# aligned(workspace): the same, from the start of its first whole cache line.
aligned = _pointer_into_array(64)
# floats(p)[k * LANES + lane] is one lane of p[k].
floats = _function(
    types.CPointer(_float)(_packs), lambda b, p: b.bitcast(p, ir.DoubleType().as_pointer())
)
# spread(x): the pack with x in every lane.
spread = _function(_pack(_float), _spread)
exp = _function(_pack(_pack), _exp)
lane_sum = _function(_float(_pack), _lane_sum)
# With packs a, b, c side by side, the lanes just before b's are previous_lanes(a, b), and the
# lanes just after are next_lanes(b, c).
previous_lanes = _function(_pack(_pack, _pack), lambda b, x, y: _shuffle(b, x, y, range(7, 15)))
next_lanes = _function(_pack(_pack, _pack), lambda b, x, y: _shuffle(b, x, y, range(1, 9)))
# transpose(source, target): eight packs, as an 8 × 8 matrix.
transpose = _function(types.none(_packs, _packs), _transpose)
