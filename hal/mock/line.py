"""What can go wrong on any link between the Pi and the servos."""

import errno

import numpy as np


class FaultyLine:
    """The attributes inject faults. `loss` and `corruption` are chances for each packet, either way."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self.loss = 0.0
        self.corruption = 0.0
        self.unplugged = False

    def settle(self, now: float) -> None:
        """Do all that is due by `now`."""
        raise NotImplementedError

    def _disturb(self, frame: bytes) -> bytes:
        if self.loss and self._random.random() < self.loss:
            return b""
        if self.corruption and self._random.random() < self.corruption:
            damaged = bytearray(frame)
            damaged[self._random.integers(len(frame))] ^= 1 << int(self._random.integers(8))
            return bytes(damaged)
        return frame

    def _check_plug(self) -> None:
        if self.unplugged:
            raise OSError(errno.EIO, "Input/output error")
