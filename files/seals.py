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
        file.write(_SEAL % checksum(file, length(file)))
        file.truncate()


def verify(path: Path) -> bool:
    """Refuse a damaged file before HDF5 may crash or hang on it; return whether it is sealed."""
    import h5py

    with path.open("rb") as file:
        if (declared := length(file)) == os.fstat(file.fileno()).st_size:
            _check_heaps(file)
            with h5py.File(path) as root:  # h5netcdf would fail here too, but noisily.
                dict(root.attrs)
            return False
        if _SEAL % checksum(file, declared) != file.read(100):
            raise ValueError("its content does not match its checksum")
    return True


def checksum(file: BinaryIO, n_bytes: int) -> int:
    """Return the CRC-32 of a file's first bytes."""
    file.seek(found := 0)
    while block := file.read(min(2**20, n_bytes - file.tell())):
        found = zlib.crc32(block, found)
    return found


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
