"""The one way that hot loops are compiled: serial, free of the GIL, and cached in the user's cache folder."""

import contextlib
import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything in LLVM's "fast" but the promise that no value is NaN or infinite.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def cache_folder() -> Path:
    return Path(os.environ.get("CRYOMEND_CACHE") or platformdirs.user_cache_path("cryomend")) / "kernels"


def kernel(function: Function) -> Function:
    """Compile `function` on its first call."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / _fingerprint(function.__module__))
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each run compiles
        compiled.enable_caching()
    numba.config.CACHE_DIR = users_folder
    return compiled


def inline(function: Function) -> Function:
    """Compile a small `function`, which only kernels call, into its callers."""
    return numba.njit(
        function,
        fastmath=_FAST_MATH,
        error_model="numpy",
        forceinline=True,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=True,
    )


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module and of the compiled code that it imports, since numba notices edits to one file only."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if numba.extending.is_jitted(value)}
    imported |= {value.__module__ for value in vars(module).values() if isinstance(value, numba.extending._Intrinsic)}
    parts = [inspect.getsource(module), *map(_fingerprint, sorted(imported - {module_name}))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
