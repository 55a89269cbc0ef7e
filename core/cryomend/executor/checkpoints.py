"""The results of finished tasks, on disk under a hash of the task. A job that is run again finds them there."""

import contextlib
import hashlib
import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cryomend import __version__
from cryomend.checksums import checked_content, checksum
from cryomend.errors import InputError
from cryomend.executor.plain_data import decode, encode
from cryomend.files import atomic_path, make_folder

_FORMAT = 2
_OF_OTHER_CODE = (ValueError, LookupError, TypeError, AttributeError, ImportError, InputError)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def keys(self, function: Callable, tasks: Sequence) -> list[str]:
        """Another version may compute another result, so the version is part of each key."""
        packed = [encode(task) for task in tasks]
        shared = {id(array): array for _, arrays in packed for array in arrays}
        digests = {identity: _digest(array) for identity, array in shared.items()}
        context = [_FORMAT, __version__, function.__module__, function.__qualname__]
        return [
            hashlib.sha256(json.dumps([context, outline, [digests[id(a)] for a in arrays]]).encode()).hexdigest()[:32]
            for outline, arrays in packed
        ]

    def load(self, keys: Sequence[str]) -> dict[int, Any]:
        """The results that are stored, by their place in `keys`. A damaged one is simply computed again."""
        found = {}
        for index, key in enumerate(keys):
            if (content := checked_content(self._path(key))) is None:
                continue
            with contextlib.suppress(*_OF_OTHER_CODE), np.load(io.BytesIO(content)) as stored:
                arrays = [stored[f"arr_{number}"] for number in range(len(stored) - 1)]
                found[index] = decode(json.loads(stored["outline"].tobytes()), arrays)
        return found

    def save(self, key: str, result: Any) -> None:
        (outline, arrays), path, archive = encode(result), self._path(key), io.BytesIO()
        np.savez(archive, *arrays, outline=np.frombuffer(json.dumps(outline).encode(), np.uint8))
        with contextlib.suppress(InputError):  # a full disk should cost the checkpoint, not the job
            make_folder(self.folder)
            with atomic_path(path) as temporary:
                temporary.write_bytes(archive.getvalue() + checksum(path, archive.getvalue()))

    def clear(self) -> None:
        """Remove the checkpoints, and the folder unless it holds anything else."""
        with contextlib.suppress(OSError):
            for path in self.folder.glob("[0-9a-f]" * 32 + ".npz"):
                path.unlink()
            self.folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


def _digest(array: np.ndarray) -> str:
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return f"{array.dtype.str}{array.shape}{hashlib.sha256(content.data).hexdigest()}"
