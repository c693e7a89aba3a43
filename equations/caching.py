"""Keeping kernels' machine code on disk, for as long as the source behind it stays the same.

Numba's own cache watches only a kernel's file, not the formulas that it inlines, and runs whatever
it finds on disk. This one keeps Numba's choice of folder and its way to store machine code, but
names each entry for all the source that the kernel can reach, and seals it with a checksum.
"""

import pickle
import re
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

_STARTED = time.time()  # No formula was imported before this module.
_IMPORT = re.compile(rb"\n *(?:from|import) (swaynet\.[\w.]+)")
_SEAL_SIZE = sha256().digest_size
_MOST_ENTRIES = 1000  # In one folder. Each version of a user's hook makes one.


class KernelCache(FunctionCache):
    """The cache of one kernel, compiled with ``options``. No fault of the disk gets past it."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], digest: str | None
    ) -> None:
        super().__init__(function)
        self._cache_file, self._digest = _Entries(self.cache_path, function, options), digest

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        if self._digest is None:
            return super()._index_key(sig, codegen)
        return sig, codegen.magic_tuple(), self._digest  # Numba's pickles vary between processes.

    def save_overload(self, sig: Any, data: Any) -> None:
        """Store the code for one signature, unless the folder is full, gone or read-only."""
        with suppress(OSError):
            super().save_overload(sig, data)


class _Entries(IndexDataCacheFile):
    """A file for each signature. There is no index, so processes cannot mix up their entries."""

    def __init__(self, folder: str, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(folder, function.__name__, None)
        self._folder, self._function = Path(folder), function
        self._options = {k: sorted(v) if isinstance(v, set) else v for k, v in options.items()}

    def load(self, key: Any) -> Any:
        """Return the code stored under ``key``, or None if it is absent, stale or damaged."""
        with suppress(OSError, ImportError, AttributeError):  # A stored type may be gone.
            if path := self._path(key):
                content = path.read_bytes()
                seal, body = content[:_SEAL_SIZE], content[_SEAL_SIZE:]
                if seal == _seal(path, body):
                    stored_key, code = pickle.loads(body)
                    return code if stored_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        """Store ``code``, and clear the folder of the oldest, and of what other source gave."""
        if not (path := self._path(key)):
            return
        entries = list(self._folder.glob("*.nb[ci]*"))
        if len(entries) > _MOST_ENTRIES:
            entries.sort(key=_last_change, reverse=True)
        for age, entry in enumerate(entries):
            if age >= _MOST_ENTRIES or path.suffixes[-2] not in entry.suffixes:
                with suppress(OSError):
                    entry.unlink()
        body = dumps((key, code))
        with self._open_for_write(str(path)) as file:
            file.write(_seal(path, body) + body)

    def _path(self, key: Any) -> Path | None:
        """Return an entry's file, whose last suffix but one is the same for its whole folder."""
        own = source_digest([self._function.__module__])
        whole = source_digest(_modules_behind(self._function))
        if own is None or whole is None:
            return None
        entry = _digest(self._function.__qualname__, key, self._options, whole, sys.version)
        stamp = _digest(own, numba.__version__)
        return self._folder / f"{self._function.__name__.strip('<>')}-{entry}.{stamp}.nbc"


def source_digest(modules: Iterable[str]) -> str | None:
    """Return a digest of `reachable_source`, or None if it may not be what this process runs."""
    files, now = reachable_source(modules), time.time()
    changes = [_last_change(file) for file in files]
    if not files or any(_STARTED <= change <= now for change in changes):
        return None
    return _digest(*((f.name, _read(f, t)[0]) for f, t in zip(files, changes, strict=True)))


def reachable_source(modules: Iterable[str]) -> list[Path]:
    """Return the files in the folders of swaynet's ``modules``, and in all that those import."""
    files, waiting, seen = set[Path](), set(modules), set[Path]()
    while waiting:
        folder = _folder_of(waiting.pop())
        if folder and folder not in seen:
            seen.add(folder)
            for file in folder.rglob("[!.]*.py"):
                files.add(file)
                waiting |= _read(file, _last_change(file))[1]
    return sorted(files)


def _modules_behind(function: Any) -> set[str]:
    """Return the modules of a function and of all the functions that it closes over."""
    found, waiting = set(), [function]
    while waiting:
        function = getattr(value := waiting.pop(), "py_func", value)
        if hasattr(function, "__closure__") and function not in found:
            found.add(function)
            waiting += [cell.cell_contents for cell in function.__closure__ or ()]
    return {str(function.__module__) for function in found}


@cache
def _folder_of(module: str) -> Path | None:
    """Return the innermost folder of one of swaynet's modules, without importing it."""
    parts = module.split(".")
    spec = find_spec(".".join(parts[:2])) if parts[0] == "swaynet" else None
    if spec is None or not spec.submodule_search_locations:
        return None
    inner = Path(next(iter(spec.submodule_search_locations)), *parts[2:])
    return next(folder for folder in (inner, *inner.parents) if folder.is_dir())


@cache
def _read(file: Path, last_change: float) -> tuple[bytes, set[str]]:
    """Return the hash of a file, and the modules of swaynet that it imports."""
    source = file.read_bytes()
    return sha256(source).digest(), {name.decode() for name in _IMPORT.findall(b"\n" + source)}


def _last_change(file: Path) -> float:
    status = file.stat()
    return max(status.st_mtime, status.st_ctime)  # Installers may keep the first as it was.


def _digest(*parts: Any) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]


def _seal(path: Path, body: bytes) -> bytes:
    return sha256(path.name.encode() + body).digest()
