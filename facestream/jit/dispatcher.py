"""numba's dispatcher and cache, adapted so that kernels compile and load sooner."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler import compile_result
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.types.functions import BaseFunction

from facestream.jit.cache import KernelStore
from facestream.jit.library import CachedLibrary, DeferredLibrary, use_deferred_libraries

_SCALAR_TYPES = numba.types.Number, numba.types.Boolean
_get_call_type = BaseFunction.get_call_type


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles `function` for calls from Python. Other kernels inline a separate build, which has no Python wrapper.

    `options` are those of `numba.njit`. A dispatcher that `is_inlined` never generates machine code.
    """

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], source_checksum: int, is_inlined: bool
    ) -> None:
        super().__init__(function, targetoptions=options | {"nopython": True})
        self._cache = KernelCache(function, source_checksum, is_inlined)
        self._source_checksum, self._is_inlined = source_checksum, is_inlined

    @cached_property
    def _inlined_dispatcher(self) -> "KernelDispatcher":
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return KernelDispatcher(self.py_func, options, self._source_checksum, is_inlined=True)

    @property
    def _numba_type_(self) -> Any:
        return (self if self._is_inlined else self._inlined_dispatcher)._type

    def _compilation_chain_init_hook(self) -> None:
        """Skip the search of all installed packages for numba extensions, which these kernels do not use."""

    def compile(self, signature: Any) -> Any:
        """Load or compile one signature, regardless of NUMBA_DISABLE_JIT: LLVM intrinsics cannot run as Python."""
        with global_compiler_lock, use_deferred_libraries(self.targetctx.codegen()), _memoise_operator_typing():
            was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
            try:
                return super().compile(signature)
            finally:
                numba.config.DISABLE_JIT = was_disabled


@contextmanager
def _memoise_operator_typing() -> Iterator[None]:
    """Resolve each operator once for given scalar types. numba tries every ufunc loop again at each use."""
    function_class: Any = BaseFunction
    previous_method, function_class.get_call_type = function_class.get_call_type, _get_memoised_call_type
    try:
        yield
    finally:
        function_class.get_call_type = previous_method


def _get_memoised_call_type(function_type: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    is_operator = getattr(function_type.typing_key, "__module__", None) == "_operator"
    if is_operator and not keywords and all(isinstance(argument, _SCALAR_TYPES) for argument in arguments):
        return _get_operator_type(function_type, context, tuple(arguments))
    return _get_call_type(function_type, context, arguments, keywords)


@cache
def _get_operator_type(function_type: Any, context: Any, arguments: tuple[Any, ...]) -> Any:
    return _get_call_type(function_type, context, arguments, {})


class KernelCache:
    """Replaces numba's cache. An entry holds bitcode if the kernel `is_inlined`, and otherwise object code.

    Loading one does not import the compiler. A full disk, or the lack of a writable directory, is no error.
    """

    def __init__(self, function: Callable[..., Any], source_checksum: int, is_inlined: bool) -> None:
        self._function, self._source_checksum, self._is_inlined = function, source_checksum, is_inlined

    def __repr__(self) -> str:
        return f"KernelCache({self._function.__qualname__})"

    @cached_property
    def _numba_cache(self) -> Any:
        """It selects the directory and computes keys. It is None if no directory is writable."""
        with suppress(RuntimeError, OSError):
            return FunctionCache(self._function)
        return None

    @property
    def cache_path(self) -> str | None:
        return self._numba_cache and self._numba_cache.cache_path

    @property
    def _store(self) -> KernelStore:
        return KernelStore(f"{self.cache_path}{os.sep}{self._numba_cache._impl.filename_base}", self._source_checksum)

    def _compute_key(self, signature: Any, codegen: Any) -> object:
        return self._is_inlined, self._numba_cache._index_key(signature, codegen)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return numba's `CompileResult` for `signature`, or None if it must be compiled."""
        codegen = context.codegen()
        if not (entry := self._numba_cache and self._store.load(self._compute_key(signature, codegen))):
            rtsys.initialize(context)
            if isinstance(rtsys.library, DeferredLibrary):
                rtsys.library.generate_machine_code()  # numba looks up its symbols without asking the library
            return None
        code, fields = entry
        for register_callee in fields["reload_init"]:
            register_callee()
        library = CachedLibrary(codegen, code, self._is_inlined, fields["reload_init"])
        return compile_result(
            **fields,
            target_context=context,
            typing_context=context.typing_context,
            library=library,
            entry_point=context.get_executable(library, fields["fndesc"], fields["environment"]),
            objectmode=False,
            lifted=(),
        )

    def save_overload(self, signature: Any, result: Any) -> None:
        if not (self._numba_cache and self._numba_cache._impl.check_cachable(result)):
            return
        result.fndesc.typemap = result.fndesc.calltypes = None  # only lowering needs them
        fields = {name: getattr(result, name) for name in ("fndesc", "environment", "signature", "reload_init")}
        code = result.library.get_bitcode() if self._is_inlined else result.library.get_object_code()
        with suppress(OSError):
            self._numba_cache._impl.locator.ensure_cache_path()
            self._store.save(self._compute_key(signature, result.codegen), (code, fields))
