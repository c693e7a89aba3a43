"""Writing a file so that it is either whole or absent, and has one writer at a time."""

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(path: str | os.PathLike[str], wait: bool = False) -> Iterator[None]:
    """Keep others who ask for this path out of it. The lock ends with the process, however it ends.

    Raises
    ------
    BlockingIOError
        If another process or thread holds the lock, unless ``wait``.
    """
    from filelock import FileLock, Timeout

    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_beside(target, "lock"), timeout=-1 if wait else 0)
    try:
        lock.acquire()
    except Timeout:
        raise BlockingIOError(
            f"{path} is in use by another run; wait for it to end, or choose another name"
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Whoever waits for the old file notices that it is gone.
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def atomic_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes ``path`` if the block succeeds.

    The temporary path ends as ``path`` does, for writers that choose a format by the suffix.
    Missing folders are made. Writers of one path take turns, and clear what a killed one left.

    Raises
    ------
    FileExistsError
        If ``path`` exists and ``overwrite`` is false.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with atomic_path(Path(folder, "note.txt")) as draft:
    ...         _ = draft.write_text("whole")
    ...     [file.name for file in Path(folder).iterdir()]
    ['note.txt']
    """
    target = Path(path).expanduser().resolve()
    taken = f"{path} already exists; choose another name, or pass overwrite=True to replace it"
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if target.exists() and not overwrite:
        raise FileExistsError(taken)
    with locked(draft := _beside(target, "partial"), wait=True):
        try:
            draft.unlink(missing_ok=True)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if overwrite:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                draft.replace(target)
            elif not _claim(draft, target):
                raise FileExistsError(taken)
        except OSError as error:
            if error.errno and error.filename in (None, str(draft)):  # As when the disk is full
                error.filename = str(path)
            raise
        finally:
            draft.unlink(missing_ok=True)


def _beside(target: Path, role: str) -> Path:
    return target.with_name(
        f".{role}-{zlib.crc32(os.fsencode(target.name)):08x}-{target.name[-50:]}"
    )


def _claim(draft: Path, target: Path) -> bool:
    """Give the draft its name, unless another writer took the name in the meantime."""
    try:
        target.hardlink_to(draft)
    except OSError:  # The name is taken, or the file system has no hard links.
        if target.exists():
            return False
        draft.rename(target)
    return True
