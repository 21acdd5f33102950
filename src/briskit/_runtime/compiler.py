"""How Python becomes machine code: the one decorator, and types with compiled methods."""

import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import infer_getattr, make_overload_method_template

from briskit._runtime.cache import KernelCache
from briskit._runtime.linking import LinkOnlyCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

as_index: Callable[[Any], int] = np.intp  # type: ignore[assignment]
"""Casts inside a kernel. A callee would be compiled again for each bare integer given to it."""

# Without Numba's runtime a kernel cannot allocate, and so pays for no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}
_kernel_types: dict[str, str] = {}
_method_arities: dict[str, int] = {}

if hasattr(os, "register_at_fork"):
    # A child forked in mid-compilation would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=lambda: global_compiler_lock.__init__(),
    )


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, inner: bool = False, inline: bool = False, reorder: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, inner: bool = False, inline: bool = False, reorder: bool = False
) -> Any:
    """Compile a function on first use, without the GIL, and keep the result on disk.

    A kernel allocates nothing and returns only scalars: its caller passes the outputs in.

    Parameters
    ----------
    function : callable
        The function, when the decorator is used bare.
    inner : bool
        Only other kernels call it, which makes it quicker to compile.
    inline : bool
        As ``inner``, and it is copied into each caller.
    reorder : bool
        Sums may be regrouped and fused, so that they vectorise. NaN and infinity keep their
        meaning. Leave it off where the order of rounding matters.
    """

    def compile_lazily(function: Any) -> Any:
        fastmath = {"reassoc", "contract"} if reorder else False
        if inner or inline:
            return numba.njit(fastmath=fastmath, forceinline=inline, **_INNER_OPTIONS)(function)
        dispatcher = numba.njit(fastmath=fastmath, nogil=True, **_OPTIONS)(function)
        dispatcher._cache = KernelCache(function)
        return dispatcher

    return compile_lazily if function is None else compile_lazily(function)


def kernel_type(cls: Class) -> Class:
    """Let kernels call the public methods of a ``NamedTuple`` class.

    A kernel is compiled once for each such class that it is given, with the methods inlined. That
    is how one loop serves every metric, storage format or reducer at no cost.
    """
    # Numba tells tuple classes apart by name alone, and would run the namesake's code.
    if _kernel_types.setdefault(cls.__name__, cls.__module__) != cls.__module__:
        raise TypeError(f"Another kernel type is named {cls.__name__}; names must be unique.")
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if name.startswith("_"):
            continue
        signature = inspect.signature(method)
        if name not in _method_arities:
            _register_method(name, signature)
        if _method_arities.setdefault(name, len(signature.parameters)) != len(signature.parameters):
            raise TypeError(f"Another kernel type has a method {name} with other parameters.")
    return cls


def _register_method(name: str, signature: inspect.Signature) -> None:
    def find_method(instance: Any, *arguments: Any) -> Any:
        return getattr(instance.instance_class, name, None)

    vars(find_method)["__signature__"] = signature
    options = {**_INNER_OPTIONS, "fastmath": False, "forceinline": True}
    numba.extending.overload(find_method, strict=False, jit_options=options)(find_method)
    template = make_overload_method_template(numba.types.BaseNamedTuple, name, find_method, "never")

    # Numba's overload_method would hide every tuple's field of this name.
    @infer_getattr
    class WhereDefined(template):  # type: ignore[misc, valid-type]
        def _resolve(self, instance: Any, attribute: str) -> Any:
            is_method = attribute == name and name not in instance.fields
            return super()._resolve(instance, attribute) if is_method else None
