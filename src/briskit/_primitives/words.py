"""Operations on whole numbers: packed ones, running sums of lanes, and bit lengths."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils

from briskit._primitives.vectors import VectorType, pick_lanes, primitive

_WORD = ir.IntType(32)


def _word_address(context: Any, builder: Any, kind: Any, array: Any, position: Any) -> Any:
    assert kind.dtype == types.uint8
    view = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for byte in position, builder.add(position, position.type(3)):
            cgutils.do_boundscheck(context, builder, byte, view.nitems)
    return builder.bitcast(builder.gep(view.data, [position]), _WORD.as_pointer())


@primitive
def load_word(buffer: Any, position: Any) -> Any:
    """Read an int32 from any position of an array of bytes."""

    def generate(context: Any, builder: Any, array: Any, start: Any) -> Any:
        address = _word_address(context, builder, buffer, array, start)
        return builder.load(address, align=1, typ=_WORD)

    return types.int32, generate


@primitive
def store_word(buffer: Any, position: Any, number: Any) -> Any:
    """Write an integer as an int32 at any position of an array of bytes."""

    def generate(context: Any, builder: Any, array: Any, start: Any, value: Any) -> None:
        address = _word_address(context, builder, buffer, array, start)
        builder.store(context.cast(builder, value, number, types.int32), address, align=1)

    return types.void, generate


@primitive
def gather_words(buffer: Any, start: Any, step: Any, indices: Any) -> Any:
    """Read an int32 from each position ``start + step * indices`` of an array of bytes."""
    result = VectorType(types.int32, indices.lanes)

    def generate(context: Any, builder: Any, array: Any, first: Any, width: Any, lanes: Any) -> Any:
        vector = context.get_value_type(result)(ir.Undefined)
        for lane in map(_WORD, range(result.lanes)):
            index = builder.zext(builder.extract_element(lanes, lane), first.type)
            position = builder.add(first, builder.mul(index, width))
            address = _word_address(context, builder, buffer, array, position)
            vector = builder.insert_element(vector, builder.load(address, align=1, typ=_WORD), lane)
        return vector

    return result, generate


@primitive
def running_sum(vector: Any) -> Any:
    """Return for each lane of integers the sum of the lanes up to and including it."""

    def generate(context: Any, builder: Any, x: Any) -> Any:
        # Each half of a group adds the total of the half before it, which keeps shuffles local.
        for half in (1 << level for level in range(vector.lanes.bit_length() - 1)):
            sources = (
                n // half * half - 1 if n & half else vector.lanes for n in range(x.type.count)
            )
            x = builder.add(x, pick_lanes(builder, x, x.type(None), sources))
        return x

    return vector, generate


@primitive
def repeat_last_lane(vector: Any) -> Any:
    """Fill every lane with the value of the last."""
    lanes = [vector.lanes - 1] * vector.lanes
    return vector, lambda _, builder, x: pick_lanes(builder, x, x, lanes)


@primitive
def bit_length(number: Any) -> Any:
    """Return how many bits a non-negative int64 needs."""
    assert number == types.int64
    return number, lambda _, builder, x: builder.sub(x.type(64), builder.ctlz(x, cgutils.false_bit))


@primitive
def all_ones_if(condition: Any) -> Any:
    """Return -1 or 0, to choose by a condition that is too random for a branch."""

    def generate(context: Any, builder: Any, test: Any) -> Any:
        # Empty assembly hides the mask's origin, or LLVM would turn its use back into a branch.
        mask = builder.sext(test, ir.IntType(64))
        return builder.asm(ir.FunctionType(mask.type, [mask.type]), "", "=r,0", [mask], False)

    return types.int64, generate
