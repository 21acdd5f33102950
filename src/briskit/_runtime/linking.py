"""Compilation of the functions that only kernels call, as far as LLVM's text and no further.

Numba optimises each function and makes machine code for it, and then does both again in every
caller, and in theirs. Doing them once, in the kernel, takes a fraction of the time.

A loop over an array argument may vectorise worse if it is first optimised inside its caller. So a
function with a loop takes Numba's usual route, unless it has its arrays by reference.
"""

import dis
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class Pointer(types.Type):
    """The base of Numba types that stand for a larger structure."""


class _LinkOnlyLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        # With no machine code there is no variable in which to store an environment.
        return SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class LinkOnlyCompiler(Compiler):
    """Numba's pipeline, for a function that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        """Compile a Python function for the arguments that the pipeline was made with."""
        has_loop = any("BACKWARD" in step.opname for step in dis.get_instructions(function))
        if not has_loop or any(isinstance(kind, Pointer) for kind in self.state.args):
            self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), "inner")
        return super().compile_extra(function)
