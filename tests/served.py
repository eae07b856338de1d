"""A rig on a thread, so that a test can watch the emulated robot that another process drives."""

import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from hal.boards import BOARDS
from hal.description import load_robot
from tools.rig.serve import open_rig


@contextmanager
def served(board, **options):
    # pytest's own folders can be too long for a socket's address.
    with (
        tempfile.TemporaryDirectory() as folder,
        open_rig(load_robot(BOARDS[board].robot), Path(folder), board, **options) as rig,
    ):
        stop = threading.Event()
        thread = threading.Thread(target=rig.serve, args=[stop])
        thread.start()
        try:
            yield rig
        finally:
            stop.set()
            thread.join()
