"""Files that the owner writes, the service reads, and a power cut may interrupt."""

import os
import tempfile
from pathlib import Path

from hal.errors import SkitterError


def is_present(path: Path) -> bool:
    """Raises if it cannot tell. `Path.exists` takes a file in a forbidden folder for an absent one."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def make_shared_folder(folder: Path) -> None:
    """Whatever the umask, each new folder admits those whom its parent admits."""
    if not folder.is_dir():
        make_shared_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        folder.chmod(folder.parent.stat().st_mode & 0o2775)
        _sync(folder.parent)


def require_writable(folder: Path, option: str | None = None) -> None:
    """It, or where it would be made. Unless an `option` named it, it is the state folder."""
    nearest = next(
        place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place)
    )
    if not nearest.is_dir():
        raise SkitterError(f"{nearest} is not a folder; correct {option or 'state_folder in the config'}")
    if not os.access(nearest, os.W_OK):
        fix = f"name another {option}" if option else "join its group (skitter), and log in again"
        raise SkitterError(f"{nearest} cannot be written; {fix}")


def write_atomically(path: Path, content: bytes) -> None:
    """Afterwards the file has all of its old content or all of the new. A link stays a link."""
    path = path.resolve()
    make_shared_folder(path.parent)
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, 0o664)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        Path(name).unlink(missing_ok=True)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
