"""Compiling the kernels with Numba, and the key of their on-disk cache.

`numba.njit` optimizes and emits machine code for each function, and again for each of its callers.
Here a kernel is only translated to LLVM IR, which is optimized once, with its entry point.
"""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from mstm_tf.core.startup import pause_garbage_collection

_KERNEL_DIRECTORY = Path(__file__).parent
SOURCE_PATHS = [
    *sorted(_KERNEL_DIRECTORY.glob("*.py")),
    *(_KERNEL_DIRECTORY.parent / f"{name}.py" for name in ("limits", "materials", "physics")),
]
"""Every module whose code or constants are compiled into the kernels."""
SOURCE_HASH = zlib.crc32(b"".join(map(Path.read_bytes, SOURCE_PATHS)))
"""Numba invalidates its cache only when an entry point's own file changes. A default argument is
part of the cache key, so each entry point takes this hash as one."""

_JIT_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    # The flags `nnan` and `ninf` are omitted, so that a diverged run can be detected.
    "fastmath": {"contract", "arcp", "nsz", "reassoc"},
    # No kernel allocates an array or has an array expression.
    "_nrt": False,
    "no_rewrites": True,
    "no_cfunc_wrapper": True,
}


class _EntryPointLibrary(JITCodeLibrary):
    """An entry point and its kernels, which pass through LLVM's optimizer once."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = True
        # Both multiply the code, and would bring back the remainder loops that padding removes.
        options.loop_interleaving = False
        options.loop_unrolling = False
        builder = llvm.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _KernelLibrary(_EntryPointLibrary):
    """A kernel's unoptimized IR, which is only linked into its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryPointCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable) -> compiler.CompileResult:
        self.state.library = _EntryPointLibrary(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        with pause_garbage_collection():
            return super().compile_extra(function)


@cache
def _compile_kernel(function: Callable, argument_types: tuple) -> compiler.CompileResult:
    options = _JIT_OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
    flags.no_compile = True
    context = cpu_target.target_context
    library = _KernelLibrary(context.codegen(), function.__name__)
    return compiler.compile_extra(
        cpu_target.typing_context, context, function, argument_types, None, flags, {}, library
    )


def register_kernel[F: Callable](function: F) -> F:
    """Let compiled code call `function`, with positional arguments. Each call is inlined."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, argument_types: Sequence[types.Type], _keywords: object) -> Signature:
            # A literal type would compile the kernel again for each constant argument.
            return _compile_kernel(function, tuple(map(types.unliteral, argument_types))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def emit_call(context: Any, builder: Any, signature: Signature, arguments: Any) -> Any:
        result = _compile_kernel(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, types.Function(Template))
    return function


def compile_entry_point(function: Callable) -> Callable:
    """Wrap `function` so that it is compiled on first use, and cached on disk if possible."""
    dispatcher = numba.jit(function, nogil=True, pipeline_class=_EntryPointCompiler, **_JIT_OPTIONS)
    # Numba raises this where neither the package nor the user's cache directory is writable.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher
