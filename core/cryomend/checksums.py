"""Files of a cache end in a checksum, so that a damaged one is made again and never read."""

import zlib
from pathlib import Path

_SIZE = 4


def checksum(path: Path, content: bytes) -> bytes:
    """It covers the name too, since one whole file may have been copied over another."""
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(_SIZE, "big")


def checked_content(path: Path) -> bytes | None:
    """All but the checksum, or None if the file is damaged or cannot be read."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return data[:-_SIZE] if data[-_SIZE:] == checksum(path, data[:-_SIZE]) else None
