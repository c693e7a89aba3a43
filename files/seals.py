"""A checksum after the end of an HDF5 file, where other programs do not look."""

import mmap
import os
import re
import struct
import zlib
from pathlib import Path
from typing import BinaryIO

_SEAL = b"\nswaynet crc32 %08x\n"


def length(file: BinaryIO) -> int:
    """Return the number of bytes that an HDF5 file declares."""
    file.seek(0)
    if not (start := file.read(48)).startswith(b"\x89HDF") or len(start) < 48:
        raise ValueError("it does not begin as one")
    return struct.unpack_from("<Q", start, 28 if start[8] > 1 else 40 + 4 * start[8])[0]


def seal(path: Path) -> None:
    """End the file with the checksum of its content."""
    with path.open("rb+") as file:
        file.write(_checksum(file, length(file)))
        file.truncate()


def verify(path: Path) -> None:
    """Refuse a file that differs from its checksum, before HDF5 may crash or hang on it."""
    with path.open("rb") as file:
        if (declared := length(file)) == os.fstat(file.fileno()).st_size:
            _check_heaps(file)
        elif _checksum(file, declared) != file.read(100):
            raise ValueError("its content does not match its checksum")


def _checksum(file: BinaryIO, n_bytes: int) -> bytes:
    file.seek(checksum := 0)
    while block := file.read(min(2**20, n_bytes - file.tell())):
        checksum = zlib.crc32(block, checksum)
    return _SEAL % checksum


def _check_heaps(file: BinaryIO) -> None:
    """Follow the texts of a file that has no checksum, as HDF5 would loop for ever on zeros."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in [heap.start() for heap in re.finditer(b"GCOL\x01\0\0\0", data)]:
            at, end = start + 16, start + int.from_bytes(data[start + 8 : start + 16], "little")
            while at + 16 <= min(end, len(data)):
                number, size = struct.unpack_from("<H6xQ", data, at)
                if not (number or size):
                    raise ValueError("a part of it is blank")
                at += 16 + -(-size // 8) * 8 if number else size
