"""Explicit SIMD vectors for kernels.

A vector takes Python's arithmetic, comparison and bit operators, lane by lane. A scalar operand is
cast to the lanes' type and repeated. Any number of lanes works on any host: LLVM spreads a wide
vector over several registers, and turns a vector of one lane into scalar code.

Nothing is regrouped or fused unasked, so a formula gives the same bits at every width.
"""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
"""A vector, in annotations. Vectors exist only inside kernels."""

_I32 = ir.IntType(32)


class VectorType(types.Type):
    """Numba's type for a vector."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def primitive(typer: Callable[..., Any]) -> Any:
    """Define an operation from a function that maps types to (result type, code generator).

    The generator is called with Numba's context, LLVM's builder, and then the arguments.
    """

    def define(typing_context: Any, *kinds: Any) -> Any:
        result, generate = typer(*kinds)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return generate(context, builder, *arguments)

        return result(*kinds), lower

    names = typer.__code__.co_varnames[: typer.__code__.co_argcount]
    vars(define)["__signature__"] = inspect.Signature(
        [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in ("_", *names)]
    )
    define.__name__, define.__doc__ = typer.__name__, typer.__doc__
    return intrinsic(prefer_literal=True)(define)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to one of LLVM's intrinsic functions."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit a shuffle that takes the given lanes from two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(lanes))(lanes))


def _call_overloaded(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[-1].type
    lane = kind.element.intrinsic_name
    return call_llvm(builder, f"llvm.{name}.v{kind.count}{lane}", kind, *vectors)


def _widen(context: Any, builder: Any, value: Any, kind: Any, target: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    blank = context.get_value_type(target)(ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, kind, target.dtype), _I32(0))
    return pick_lanes(builder, first, blank, [0] * target.lanes)


def _common_type(*kinds: Any) -> VectorType | None:
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _is_float(kind: Any) -> bool:
    return isinstance(kind.dtype, types.Float)


def _define_operator(function: Any, emit: Callable[..., Any], *, is_test: bool = False) -> None:
    @type_callable(function)
    def type_operator(context: Any) -> Any:
        def result_type(left: Any, right: Any) -> Any:
            kind = _common_type(left, right)
            return VectorType(types.boolean, kind.lanes) if kind and is_test else kind

        return result_type

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _common_type(*signature.args)
        assert kind is not None
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, _is_float(kind), *(_widen(context, builder, *p, kind) for p in pairs))

    for operands in (
        (VectorType, VectorType),
        (VectorType, types.Number),
        (types.Number, VectorType),
    ):
        lower_builtin(function, *operands)(lower)


def _instruction(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, is_float, a, b: getattr(builder, on_floats if is_float else on_integers)(
        a, b
    )


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, is_float, a, b: (
        builder.fcmp_ordered if is_float else builder.icmp_signed
    )(symbol, a, b)


def _selection(symbol: str) -> Callable[..., Any]:
    return lambda builder, is_float, a, b: builder.select(
        _comparison(symbol)(builder, is_float, a, b), a, b
    )


for _function, _emit in {
    operator.add: _instruction("fadd", "add"),
    operator.sub: _instruction("fsub", "sub"),
    operator.mul: _instruction("fmul", "mul"),
    operator.truediv: _instruction("fdiv", ""),
    operator.and_: _instruction("", "and_"),
    operator.or_: _instruction("", "or_"),
    operator.xor: _instruction("", "xor"),
    operator.lshift: _instruction("", "shl"),
    operator.rshift: _instruction("", "ashr"),
    min: _selection("<"),
    max: _selection(">"),
}.items():
    _define_operator(_function, _emit)

for _function, _symbol in {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ge: ">=",
    operator.gt: ">",
}.items():
    _define_operator(_function, _comparison(_symbol), is_test=True)


def _define_unary(function: Any, emit: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda vector: _common_type(vector))
    lower_builtin(function, VectorType)(lambda _, builder, __, values: emit(builder, values[0]))


_define_unary(abs, lambda builder, x: _call_overloaded(builder, "fabs", x))
_define_unary(round, lambda builder, x: _call_overloaded(builder, "rint", x))
_define_unary(math.sqrt, lambda builder, x: _call_overloaded(builder, "sqrt", x))
_define_unary(math.sin, lambda builder, x: _call_overloaded(builder, "sin", x))
_define_unary(math.asin, lambda builder, x: _call_overloaded(builder, "asin", x))
_define_unary(
    operator.neg,
    lambda builder, x: (builder.neg if isinstance(x.type.element, ir.IntType) else builder.fneg)(x),
)
_define_unary(operator.invert, lambda builder, x: builder.not_(x))


def _lane_count(lanes: Any) -> int:
    return lanes.lanes if isinstance(lanes, VectorType) else lanes.literal_value


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    assert kind.layout == "C"
    view = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for position in start, builder.add(start, start.type(lanes - 1)):
            cgutils.do_boundscheck(context, builder, position, view.nitems)
    return builder.gep(view.data, [start])


@primitive
def load(array: Any, start: Any, lanes: Any) -> Any:
    """Read from a flat position of an array; ``lanes`` is a constant or a vector to match."""
    result = VectorType(array.dtype, _lane_count(lanes))

    def generate(context: Any, builder: Any, values: Any, position: Any, _: Any) -> Any:
        kind = context.get_value_type(result)
        address = _address(context, builder, array, values, position, result.lanes)
        return builder.load(builder.bitcast(address, kind.as_pointer()), align=1, typ=kind)

    return result, generate


@primitive
def store(array: Any, start: Any, vector: Any) -> Any:
    """Write a vector at a flat position of an array."""
    assert array.mutable
    assert array.dtype == vector.dtype

    def generate(context: Any, builder: Any, values: Any, position: Any, lanes: Any) -> None:
        address = _address(context, builder, array, values, position, vector.lanes)
        builder.store(lanes, builder.bitcast(address, lanes.type.as_pointer()), align=1)

    return types.void, generate


@primitive
def gather(array: Any, starts: Any, offset: Any) -> Any:
    """Read one value from each flat position ``starts + offset``."""
    result = VectorType(array.dtype, starts.lanes)

    def generate(context: Any, builder: Any, values: Any, positions: Any, shift: Any) -> Any:
        # Single loads beat the gather instructions of most processors.
        vector = context.get_value_type(result)(ir.Undefined)
        for lane in map(_I32, range(result.lanes)):
            position = builder.add(builder.extract_element(positions, lane), shift)
            value = builder.load(_address(context, builder, array, values, position, 1))
            vector = builder.insert_element(vector, value, lane)
        return vector

    return result, generate


@primitive
def prefetch(array: Any, position: Any) -> Any:
    """Start fetching the cache line at a flat position, which may lie outside the array."""

    def generate(context: Any, builder: Any, values: Any, offset: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, values).data, [offset])
        arguments = builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    return types.void, generate


@primitive
def repeat(value: Any, lanes: Any) -> Any:
    """Fill a vector with one value; ``lanes`` is a constant or a vector to match."""
    result = VectorType(types.unliteral(value), _lane_count(lanes))
    return result, lambda context, builder, x, _: _widen(context, builder, x, value, result)


@primitive
def lane_numbers(lanes: Any) -> Any:
    """Return the vector 0, 1, 2 and so on."""
    result = VectorType(types.int64, _lane_count(lanes))
    return result, lambda context, *_: context.get_value_type(result)(list(range(result.lanes)))


@primitive
def first_lane(vector: Any) -> Any:
    """Return lane 0 as a scalar."""
    return vector.dtype, lambda _, builder, x: builder.extract_element(x, _I32(0))


@primitive
def lane_at(vector: Any, lane: Any) -> Any:
    """Return one lane as a scalar."""
    return vector.dtype, lambda _, builder, x, position: builder.extract_element(x, position)


def _across_lanes(vector: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    """Type and generate a reduction that combines halves, for a power of two of lanes."""
    assert vector.lanes.bit_count() == 1

    def generate(context: Any, builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) > 0:
            halves = (pick_lanes(builder, x, x, range(start, start + half)) for start in (0, half))
            x = emit(builder, _is_float(vector), *halves)
        return builder.extract_element(x, _I32(0))

    return vector.dtype, generate


@primitive
def sum_lanes(vector: Any) -> Any:
    """Return the sum of the lanes. Its rounding depends on their number."""
    return _across_lanes(vector, _instruction("fadd", "add"))


@primitive
def smallest_lane(vector: Any) -> Any:
    """Return the least of the lanes, none of which is NaN."""
    return _across_lanes(vector, _selection("<"))


@primitive
def largest_lane(vector: Any) -> Any:
    """Return the greatest of the lanes, none of which is NaN."""
    return _across_lanes(vector, _selection(">"))


@primitive
def shift_in(previous: Any, vector: Any) -> Any:
    """Move each lane up by one, and fill lane 0 with the last lane of ``previous``."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return vector, lambda _, builder, a, b: pick_lanes(builder, a, b, lanes)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> tuple[Any, Callable[..., Any]]:
    """Type and generate an operation whose last arguments are vectors or scalars to repeat."""
    kind = _common_type(*operands)
    assert kind is not None

    def generate(context: Any, builder: Any, *arguments: Any) -> Any:
        pairs = zip(arguments[-len(operands) :], operands, strict=True)
        widened = [_widen(context, builder, *pair, kind) for pair in pairs]
        return emit(builder, *arguments[: -len(operands)], *widened)

    return kind, generate


@primitive
def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose lane by lane. One of the two choices may be a scalar."""
    return _lanewise(lambda builder, *operands: builder.select(*operands), chosen, otherwise)


@primitive
def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, rounded once if the host has the instruction."""
    return _lanewise(lambda builder, *abc: _call_overloaded(builder, "fmuladd", *abc), a, b, c)


@primitive
def convert(vector: Any, dtype: Any) -> Any:
    """Convert values to another NumPy type. Floats bound for integers must be in range."""
    result = VectorType(dtype.dtype, vector.lanes)
    if result == vector:
        return result, lambda context, builder, x, _: x
    if _is_float(vector) != _is_float(result):
        name = "fptosi" if _is_float(vector) else "sitofp"
    elif result.dtype.bitwidth > vector.dtype.bitwidth:
        name = "fpext" if _is_float(vector) else "sext"
    else:
        name = "fptrunc" if _is_float(vector) else "trunc"
    return result, lambda context, builder, x, _: getattr(builder, name)(
        x, context.get_value_type(result)
    )


@primitive
def reinterpret(vector: Any) -> Any:
    """View floats as the integers with the same bits, or the reverse."""
    family = "int" if _is_float(vector) else "float"
    result = VectorType(getattr(types, f"{family}{vector.dtype.bitwidth}"), vector.lanes)
    return result, lambda context, builder, x: builder.bitcast(x, context.get_value_type(result))


@primitive
def count_ones(vector: Any) -> Any:
    """Count the set bits of each lane."""
    return vector, lambda _, builder, x: _call_overloaded(builder, "ctpop", x)


@primitive
def set_lanes(mask: Any) -> Any:
    """Return the true lanes of a comparison as the bits of one word."""
    return types.uint64, lambda _, builder, x: builder.zext(
        builder.bitcast(x, ir.IntType(mask.lanes)), ir.IntType(64)
    )


@primitive
def count_lanes(lanes: Any) -> Any:
    """Return the number of lanes in a word from :func:`set_lanes`."""
    return types.int64, lambda _, builder, word: builder.ctpop(word)


@primitive
def take_lane(lanes: Any) -> Any:
    """Return the lowest lane in a non-zero word from :func:`set_lanes`, and the other lanes."""
    result = types.Tuple([types.int64, types.uint64])

    def generate(context: Any, builder: Any, word: Any) -> Any:
        others = builder.and_(word, builder.sub(word, word.type(1)))
        return context.make_tuple(builder, result, [builder.cttz(word, cgutils.true_bit), others])

    return result, generate
