"""Tasks on a Dask cluster that the user has started. This end only connects; it listens on no port.

Dask unpickles what it receives, here too, so the cluster is trusted. Its TLS keys come from Dask's own settings.
"""

import contextlib
import json
import threading
import time
import uuid
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

import distributed
import numpy as np

from cryomend import __version__
from cryomend.errors import CryomendError, InputError
from cryomend.executor.plain_data import decode, encode

_CONNECT_SECONDS, _RECOUNT_SECONDS = 10, 2.0
# In bytes.
_WORTH_SHARING = 1 << 16
_stops: weakref.WeakValueDictionary[str, threading.Event] = weakref.WeakValueDictionary()
"""On a worker: the stop event of each task that is running."""


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints, "
                "and for tls:// set DASK_CONFIG to the settings that name its keys."
            ) from error
        self._threads, self._counted = 0, -_RECOUNT_SECONDS

    @property
    def workers(self) -> int:
        if time.monotonic() - self._counted >= _RECOUNT_SECONDS:
            with self._plain_errors():
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    @contextlib.contextmanager
    def running(self, function: Callable, tasks: list) -> Iterator[list[distributed.Future]]:
        """The scheduler keeps each task's data, so that it can hand a lost worker's task to another."""
        packed = [encode(task) for task in tasks]
        uses = Counter(id(array) for _, arrays in packed for array in arrays if array.nbytes > _WORTH_SHARING)
        shared: dict[int, distributed.Future] = {}
        futures: dict[str, distributed.Future] = {}
        with self._plain_errors(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            for outline, arrays in packed:
                for array in arrays:
                    if uses[id(array)] > 1 and id(array) not in shared:
                        shared[id(array)] = self._client.submit(np.asarray, array, pure=False)
                key, data = f"cryomend-{uuid.uuid4().hex}", [shared.get(id(array), array) for array in arrays]
                futures[key] = self._client.submit(
                    _run, __version__, key, function, json.dumps(outline), *data, key=key
                )
        try:
            yield list(futures.values())
        finally:
            unfinished = [key for key, future in futures.items() if not future.done()]
            if unfinished and self._client.status == "running":
                with contextlib.suppress(CryomendError), self._plain_errors():
                    self._client.cancel([futures[key] for key in unfinished])
                    self._client.run(_stop, unfinished, on_error="ignore")

    def result(self, future: distributed.Future) -> Any:
        with self._plain_errors():
            return decode(*future.result())

    def close(self) -> None:
        self._client.close()

    @contextlib.contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise CryomendError("Several workers died on the same task. Give each worker more memory.") from error
        except ImportError as error:
            raise CryomendError(f"Install cryomend {__version__} on the scheduler and workers: {error}") from error
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            raise CryomendError(f"The scheduler at {self.address} was lost. Run the job again to resume.") from error


def _run(version: str, key: str, function: Callable, outline: str, *arrays: np.ndarray) -> tuple[Any, list[np.ndarray]]:
    if version != __version__:
        raise CryomendError(f"A worker has cryomend {__version__}, not {version}. Install one version everywhere.")
    stop = _stops[key] = threading.Event()
    return encode(function(decode(json.loads(outline), arrays), stop))


def _stop(keys: list[str]) -> None:
    for key in keys:
        if stop := _stops.get(key):
            stop.set()
