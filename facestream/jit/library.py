"""numba code libraries that skip the work which this package's kernels do not need."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.runtime import _nrt_python


class DeferredLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Generates machine code only when an address is requested. Most functions are only inlined into others."""

    _has_machine_code = False

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        try:
            self._final_module.get_function(name)
        except NameError:
            return 0
        self.generate_machine_code()
        return super().get_pointer_to_function(name)

    def get_object_code(self) -> bytes:
        self.generate_machine_code()
        return self._get_compiled_object()

    def get_bitcode(self) -> bytes:
        return self._get_module_for_linking().as_bitcode()

    def generate_machine_code(self) -> None:
        if not self._has_machine_code:
            self._has_machine_code = True
            super()._finalize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        """Omit the declarations, for each of which numba would build a pass pipeline."""
        module.data_layout = self._codegen._data_layout
        definitions = [function for function in module.functions if not function.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=definitions))


class CachedLibrary:
    """The part of a library's interface that a cached kernel needs: object code to call, or bitcode to inline."""

    def __init__(self, codegen: Any, code: bytes, is_bitcode: bool, reload_init: list[Any]) -> None:
        self.codegen, self._reload_init = codegen, set(reload_init)
        self._module = binding.parse_bitcode(code) if is_bitcode else None
        if not is_bitcode:
            _register_runtime_symbols()
            codegen._engine._ee.add_object_file(binding.ObjectFileRef.from_data(code))
            codegen._engine.finalize_object()

    def get_pointer_to_function(self, name: str) -> int:
        return 0 if self._module else self.codegen._engine.get_function_address(name)

    def _get_module_for_linking(self) -> Any:
        return self._module

    def _ensure_finalized(self) -> None:
        pass


@cache
def _register_runtime_symbols() -> None:
    """Do the part of `rtsys.initialize` that object code needs. The rest compiles functions that it already holds."""
    for name, address in _nrt_python.c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


@contextmanager
def use_deferred_libraries(codegen: Any) -> Iterator[None]:
    """Make `codegen` create `DeferredLibrary`s. The caller must hold numba's compiler lock."""
    if "_library_class" in vars(codegen):  # a nested compilation
        yield
        return

    def set_environment(name: str, environment: Any) -> None:
        if codegen._engine.get_global_value_address(name):  # 0 without machine code
            type(codegen).set_env(codegen, name, environment)

    # The callbacks only time each LLVM call, and cost more than most of those calls.
    lock = binding.ffi.lib._lock
    with lock._lock:
        lock_callbacks, lock._cblist = lock._cblist, []
    codegen._library_class, codegen.set_env = DeferredLibrary, set_environment
    try:
        yield
    finally:
        del codegen._library_class, codegen.set_env
        with lock._lock:
            lock._cblist = lock_callbacks
