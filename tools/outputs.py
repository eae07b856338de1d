"""The files that commands write for their users."""

import os
from pathlib import Path

from hal.errors import SkitterError


def check_output(path: Path, *suffixes: str, option: str = "--out") -> None:
    """Before long work or any motion. The suffix keeps a slip of the hand off a config, a log or a policy."""
    if path.suffix.lower() not in suffixes:
        raise SkitterError(f"{path}: give {option} a name that ends in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise SkitterError(f"cannot write {path}: make the folder {path.parent}, or name another {option}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise SkitterError(f"cannot write {path}; give {option} a file that you may write")
