"""Opening users' files, and writing ours so that a failure harms nothing."""

import bz2
import gzip
import io
import json
import os
import secrets
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cryomend.errors import InputError

PathLike = str | os.PathLike[str]

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"BZh": bz2.open}


def plain_suffix(path: PathLike) -> str:
    """The lower-case extension under any .gz or .bz2."""
    return Path(Path(path).name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


@contextmanager
def reading(path: PathLike) -> Iterator[IO[bytes]]:
    """A file's bytes, decompressed. A failure to read them becomes an InputError."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give a file in it.")
    try:
        with Path(path).open("rb") as stream:
            decompressor = _DECOMPRESSORS.get(stream.peek(3)[:3])
            yield decompressor(stream) if decompressor else stream
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the spelling and the folder.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or damaged ({error}). Copy or download it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def read_up_to(stream: IO[bytes], count: int) -> bytearray:
    """Like `stream.read(count)`, but claiming memory only as data arrives."""
    data = bytearray()
    while chunk := stream.read(min(count - len(data), 1 << 24)):
        data += chunk
    return data


def read_text(path: PathLike, limit: int = 1 << 26) -> str:
    """A UTF-8 file of at most `limit` bytes, with any line ends as newlines."""
    with reading(path) as stream:
        data = b"" if Path(path).stat().st_size > limit else read_up_to(stream, limit + 1)
        if max(len(data), Path(path).stat().st_size) > limit:
            raise InputError(f"{path} is over the limit of {limit >> 20} MB for such a file. Is it the right one?")
    if b"\0" in data:
        raise InputError(f"{path} is not UTF-8 text. If it is the right file, save it again as plain text in UTF-8.")
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of `inputs`."""
    path = Path(path)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
        if path.exists():
            if any(Path(source).exists() and path.samefile(source) for source in inputs):
                raise InputError(f"{path} is one of the inputs. Choose another name for the output.")
            if not path.is_file() or not os.access(path, os.W_OK):
                raise InputError(f"{path} is write-protected or not an ordinary file. Choose another name.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise _cannot_write(path, error) from None


def check_output_folder(folder: PathLike) -> None:
    """Refuse, before any work, a folder that could not be made or written to."""
    nearest = next(path for path in (Path(folder), *Path(folder).resolve().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Choose another name.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _cannot_write(folder, error) from None


def make_folder(folder: PathLike) -> None:
    check_output_folder(folder)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_write(folder, error) from None


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which takes the place of `path` only once it is whole."""
    check_output(path)
    target = Path(path).resolve()  # write through a symbolic link, not over it
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}.part")
    try:
        yield temporary
        with temporary.open("rb+") as stream:
            os.fsync(stream.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from None
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 atomically, compressed if the name ends in .gz or .bz2."""
    data = text.encode(errors="replace")
    if Path(path).suffix.lower() == ".gz":
        data = gzip.compress(data, 6, mtime=0)
    elif Path(path).suffix.lower() == ".bz2":
        data = bz2.compress(data)
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: PathLike, record: object) -> None:
    write_text(path, json.dumps(record, indent=1, allow_nan=False) + "\n")


def _cannot_write(path: PathLike, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")
