"""Writing a file so that it is either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Give a temporary path to write to, which becomes ``path`` if the block succeeds.

    The temporary path ends as ``path`` does, for writers that choose a format by the suffix.
    Missing folders are made.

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
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name[-50:]}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if overwrite:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        elif not _claim(draft, target):
            raise FileExistsError(taken)
    finally:
        draft.unlink(missing_ok=True)


def _claim(draft: Path, target: Path) -> bool:
    """Give the draft its name, unless another writer took the name in the meantime."""
    try:
        target.hardlink_to(draft)
    except OSError:  # The name is taken, or the file system has no hard links.
        if target.exists():
            return False
        draft.rename(target)
    return True
