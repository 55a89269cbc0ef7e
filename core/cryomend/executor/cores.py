"""Sharing this machine's cores within one step of a job, for work too short to send to a cluster or to checkpoint."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_allowed = ContextVar("cores", default=1)


def usable_cores() -> int:
    """A batch system or container may allow fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_cores(count: int | None) -> Iterator[None]:
    """Let `spread` use `count` cores, or all, when this thread calls it."""
    token = _allowed.set(count or usable_cores())
    try:
        yield
    finally:
        _allowed.reset(token)


def allowed_cores() -> int:
    return _allowed.get()


def spread(function: Callable[[Item], Answer], items: Iterable[Item]) -> Generator[Answer, None, None]:
    """`map` on the allowed cores. Items that have not begun are dropped if the caller stops early."""
    with ThreadPoolExecutor(allowed_cores()) as pool:
        yield from pool.map(function, items)
