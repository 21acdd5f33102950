"""Large named tuples, passed between kernels as one pointer.

Numba passes a tuple by value, and each array in it as seven arguments, which is slow both to
compile and to run. A reference reads like its tuple, with two differences: a nested named tuple is
a reference too, and an array does not count negative indices from its end.
"""

import operator
import zlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import load_item, store_item

from briskit._primitives.vectors import primitive
from briskit._runtime.linking import Pointer


class _ReferenceType(Pointer):
    def __init__(self, target: Any) -> None:
        self.target = target
        checksum = zlib.crc32(target.name.encode())  # the full name would swell every symbol
        super().__init__(name=f"Reference({target.instance_class.__name__}, {checksum:x})")


class _ForwardArray(types.Array):
    def __init__(self, plain: Any) -> None:
        super().__init__(plain.dtype, 1, "C", not plain.mutable, name=f"forward {plain.name}")


@register_model(_ReferenceType)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _ReferenceType) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


register_model(_ForwardArray)(models.ArrayModel)


@primitive
def by_reference(named_tuple: Any) -> Any:
    """Return a reference to a copy of the tuple, which lasts until the calling kernel returns."""
    return _ReferenceType(named_tuple), lambda _, builder, value: cgutils.alloca_once_value(
        builder, value
    )


def _field_type(kind: _ReferenceType, name: str) -> Any:
    field = kind.target.types[kind.target.fields.index(name)]
    if isinstance(field, types.BaseNamedTuple):
        return _ReferenceType(field)
    is_line = isinstance(field, types.Array) and field.ndim == 1 and field.layout == "C"
    return _ForwardArray(field) if is_line else field


@infer_getattr
class _Fields(AttributeTemplate):
    key = _ReferenceType

    def generic_resolve(self, kind: _ReferenceType, name: str) -> Any:
        return _field_type(kind, name) if name in kind.target.fields else None


@lower_getattr_generic(_ReferenceType)
def _read_field(context: Any, builder: Any, kind: _ReferenceType, pointer: Any, name: str) -> Any:
    address = cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name))
    return address if isinstance(_field_type(kind, name), _ReferenceType) else builder.load(address)


def _item_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    position = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, position, array.nitems)
    return builder.gep(array.data, [position], inbounds=True)


@lower_builtin(operator.getitem, _ForwardArray, types.Integer)
def _read_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _item_address(context, builder, signature, arguments)
    return load_item(context, builder, signature.args[0], address)


@lower_builtin(operator.setitem, _ForwardArray, types.Integer, types.Any)
def _write_item(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind, _, value_kind = signature.args
    value = context.cast(builder, arguments[2], value_kind, kind.dtype)
    store_item(context, builder, kind, value, _item_address(context, builder, signature, arguments))
