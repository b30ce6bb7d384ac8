"""The numba decorators that compile every kernel of this package."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

from llvmlite import binding
from numba import types
from numba.core import cgutils, event, imputils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global

from facestream.jit.cache import compute_source_checksum
from facestream.jit.dispatcher import KernelDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# All fast-math flags except those that assume there is no NaN or infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_NO_REFCOUNTING: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}


def jit_kernel(function: Function, module_path: str | None = None, **options: Any) -> Function:
    """Compile `function` on first use, and cache the result where a directory is writable.

    Parameters
    ----------
    function : callable
        A function that numba can compile in nopython mode.
    module_path : str, optional
        The cache entry is invalidated when this file or one of its imports changes. Default: the file of `function`.
    **options
        Options of `numba.njit`, which override the defaults.

    Examples
    --------
    >>> @jit_kernel
    ... def compute_square(value: float) -> float:
    ...     return value * value
    """
    # Without forced inlining, a first run and a cached run can call different builds, which round differently.
    default_options = {
        "fastmath": _FAST_MATH,
        "nogil": True,
        "error_model": "numpy",
        "forceinline": True,
        "no_cfunc_wrapper": True,
    }
    source_checksum = compute_source_checksum(module_path or inspect.getfile(function))
    is_inlined = options.items() >= _NO_REFCOUNTING.items()
    return cast(Function, KernelDispatcher(function, default_options | options, source_checksum, is_inlined))


def jit_without_reassociation(function: Function, **options: Any) -> Function:
    """Compile without floating-point reassociation, so that LLVM does not vectorise short reductions."""
    return jit_kernel(function, fastmath=_FAST_MATH - {"reassoc"}, **options)


def jit_without_refcounting(function: Function) -> Function:
    """Compile without reference counting. The kernel must not allocate arrays or be called from Python."""
    return jit_kernel(function, **_NO_REFCOUNTING)


def jit_inner_loop(function: Function) -> Function:
    """Compile without reference counting or floating-point reassociation."""
    return jit_without_reassociation(function, **_NO_REFCOUNTING)


def jit_shared(function: Function) -> Function:
    """Compile a large kernel once, and let other kernels call it by address. numba would recompile it in each."""

    @wraps(function)
    def call_shared(*arguments: Any) -> Any:
        return python_entry_point(*arguments)

    def call_from_python(*arguments: Any) -> Any:
        return call_shared(*arguments)

    # The Python entry point is compiled separately, on its first call.
    call_from_python.__qualname__ = f"{function.__module__}.{function.__name__}"
    python_entry_point = jit_kernel(call_from_python, inspect.getfile(function))
    vars(call_shared)["compiled"] = jit_kernel(function, no_cpython_wrapper=True)

    class SharedKernelTemplate(AbstractTemplate):  # type: ignore[misc]
        key = call_shared

        def generic(self, arguments: tuple[Any, ...], _: object) -> Any:
            return _register_symbol(call_shared, tuple(map(types.unliteral, arguments)))[1]

    @imputils.lower_builtin(call_shared, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def lower_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, call_types = context.call_conv, (signature.return_type, signature.args)
        register_callee = partial(_register_symbol, call_shared, signature.args)
        context.active_code_library._reload_init.add(register_callee)  # runs before a cached caller is loaded
        symbol, _ = register_callee()
        callee = cgutils.get_or_insert_function(builder.module, convention.get_function_type(*call_types), symbol)
        status, result = convention.call_function(builder, callee, *call_types, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    infer_global(call_shared, types.Function(SharedKernelTemplate))
    return cast(Function, call_shared)


def _register_symbol(kernel: Any, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    """Compile or load a shared kernel, and register its address. Return the symbol name and the signature."""
    kernel.compiled.compile(arguments)
    overload, symbol = kernel.compiled.overloads[arguments], f"{kernel.__module__}.{kernel.__name__}{arguments}"
    binding.add_symbol(symbol, overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name))
    return symbol, overload.signature


def compile_for_signature(compiled: Any, *signature: Any) -> None:
    """Compile a kernel for `signature` and disable further compilation, so that arguments are converted to it."""
    with global_compiler_lock:  # another thread may be doing the same
        if signature not in compiled.overloads:
            compiled.compile(signature)
        compiled.disable_compile()


class _CompilationListener(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], None]) -> None:
        self._pending_callbacks = [notify]

    def on_start(self, _: object) -> None:
        if self._pending_callbacks:
            self._pending_callbacks.pop()()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def notify_on_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once, at the first kernel cache miss."""
    with event.install_listener("numba:compile", _CompilationListener(notify)):
        yield
