"""The one way that hot loops are compiled: serial, free of the GIL, and cached in the user's cache folder."""

import contextlib
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in LLVM's "fast" but the promise that no value is NaN or infinite.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
# numba's type stubs lack the options and settings used here.
_njit: Any = numba.njit
_config: Any = numba.config


def cache_folder() -> Path:
    return Path(os.environ.get("CRYOMEND_CACHE") or platformdirs.user_cache_path("cryomend")) / "kernels"


def awaits_caching(module_name: str) -> bool:
    """Whether none of an imported module's kernels has been compiled yet, and compiling them now would be kept."""
    folder = cache_folder() / _fingerprint(module_name)
    return os.access(folder, os.W_OK) and not any(folder.rglob("*.nbc"))


def kernel(function: Function) -> Function:
    """Compile `function` on its first call.

    It may allocate no array. Then it counts no references, so it compiles sooner and threads do not contend.
    """
    compiled = _njit(function, nogil=True, _nrt=False, pipeline_class=_SealingCompiler, **_OPTIONS)
    users_folder = _config.CACHE_DIR
    _config.CACHE_DIR = str(cache_folder() / _fingerprint(function.__module__))
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each run compiles
        compiled._cache = _PromptCache(function)
    _config.CACHE_DIR = users_folder
    return compiled


def routine(function: Function) -> Function:
    """Compile a `function` that only kernels call."""
    return _njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def inline(function: Function) -> Function:
    """Compile a small `function`, which only kernels call, into its callers."""
    return _njit(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


class _SealedLibrary(JITCodeLibrary):
    """A kernel that always calls its own copies of our routines.

    numba otherwise binds each call to whichever copy the process met first. Copies are optimised apart and round
    differently, so a run that compiles would give another model than one that loads the cache.
    """

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN"):
                function.linkage = "internal"


class _SealingCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class _PromptCache(FunctionCache):
    """Loads a kernel without first importing all that numba needs to compile one, which takes 0.2 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of ours that it imports, since numba notices edits to one file only."""
    source = inspect.getsource(sys.modules[module_name])
    imported = re.findall(r"^from (cryomend\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()[:16]
