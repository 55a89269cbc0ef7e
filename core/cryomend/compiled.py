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

from cryomend.checksums import checked_content, checksum

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in LLVM's "fast" but the promise that no value is NaN or infinite.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
# numba's type stubs lack the options and settings used here.
_njit: Any = numba.njit
_config: Any = numba.config


def cache_folder() -> Path:
    return Path(os.environ.get("CRYOMEND_CACHE") or platformdirs.user_cache_path("cryomend")) / "compiled"


def awaits_caching(module_name: str) -> bool:
    """Whether none of an imported module's kernels has been compiled yet, and compiling them now would be kept."""
    folder = cache_folder() / _fingerprint(module_name)
    return os.access(folder, os.W_OK) and not any(folder.rglob("*.nbc"))


def discard_damaged(folder: Path) -> list[Path]:
    """Delete the damaged cache files under `folder`, if that is allowed, and return them."""
    damaged = _without_checksum(folder)
    for path in damaged:
        with contextlib.suppress(OSError):
            path.unlink()
    return damaged


def kernel(function: Function) -> Function:
    """Compile `function` on its first call.

    It may allocate no array. Then it counts no references, so it compiles sooner and threads do not contend.
    """
    compiled = _njit(function, nogil=True, _nrt=False, pipeline_class=_SealingCompiler, **_OPTIONS)
    users_folder = _config.CACHE_DIR
    _config.CACHE_DIR = str(cache_folder() / _fingerprint(function.__module__) / function.__name__)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each run compiles
        compiled._cache = _CheckedCache(function)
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
        for function in self.get_defined_functions():
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN"):
                function.linkage = "internal"


class _SealingCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()


class _CheckedCache(FunctionCache):
    """One kernel's folder. numba would unpickle and run whatever is there, and ignores a checksum at a file's end."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        if discard_damaged(Path(self.cache_path)):
            return None
        return super().load_overload(signature, _Unrefreshed(context))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        discard_damaged(folder := Path(self.cache_path))
        if _without_checksum(folder):  # they could not be deleted, and must not pass for ours
            return
        with contextlib.suppress(OSError):  # a full disk should cost the cache, not the job
            super().save_overload(signature, compiled)
            for path in _without_checksum(folder):
                with path.open("r+b") as file:
                    file.write(checksum(path, file.read()))


class _Unrefreshed:
    """A context that loads a kernel without first importing all that is needed to compile one, which takes 0.2 s."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


def _without_checksum(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*.nb[ic]") if checked_content(path) is None]


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of ours that it imports, since numba notices edits to one file only."""
    source = inspect.getsource(sys.modules[module_name])
    imported = re.findall(r"^from (cryomend\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_fingerprint, imported)]).encode()).hexdigest()[:16]
