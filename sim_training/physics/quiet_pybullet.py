"""PyBullet, without the build date that it prints from C on import: an error must stay one line."""

import os

__all__ = ["pybullet"]

_stderr, _nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
os.dup2(_nowhere, 2)
try:
    import pybullet
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)
    os.close(_nowhere)
