"""The person beside the robot: what they are told and asked, and their ways of saying stop."""

import os
import select
import signal
import sys
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from hal.errors import SkitterError
from tools.signals import STOP_SIGNALS

POLL_TIME = 0.1


class Stopped(SkitterError):
    """A bench run ended before its time."""


class Owner(Protocol):
    def say(self, text: str) -> None: ...

    def ask(self, question: str, meanwhile: Callable[[], object]) -> str:
        """The answer, in lower case. `meanwhile` is called while they think, and may raise."""

    def check(self) -> None:
        """Raise Stopped if they want the run to end, or are gone."""


class Terminal:
    def __init__(self) -> None:
        self.stop_reason: str | None = None

    def say(self, text: str, end: str = "\n") -> None:
        try:
            print(text, end=end, flush=True)
        except OSError:
            self.stop_reason = "the terminal is gone"

    def ask(self, question: str, meanwhile: Callable[[], object] = lambda: None) -> str:
        if sys.stdin and sys.stdin.isatty():
            with suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed ahead answers nothing.
        self.say(question, end=" ")
        line = b""
        while not line.endswith(b"\n"):
            self.check()
            if (byte := _next_byte()) is None:
                meanwhile()
            elif byte or line:
                line += byte or b"\n"
            else:
                self.say("")
                raise Stopped("nobody answers: standard input is closed (over SSH, use ssh -t)")
        answer = line.decode("utf-8-sig", "replace").strip().lower()
        if not sys.stdin.isatty():
            self.say(answer)
        return answer

    def check(self) -> None:
        if self.stop_reason:
            raise Stopped(self.stop_reason)


@contextmanager
def terminal() -> Iterator[Terminal]:
    """A signal only leaves a note, so that neither a packet nor the release is cut in half."""
    owner = Terminal()

    def note(number: int, _: object) -> None:
        owner.stop_reason = "the terminal is gone" if number == signal.SIGHUP else "interrupted"

    before = {number: signal.signal(number, note) for number in STOP_SIGNALS}
    try:
        yield owner
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _next_byte() -> bytes | None:
    """None while nothing is typed, and empty at the end. Python's own buffer would hide lines from select."""
    if sys.stdin is not None:
        with suppress(OSError, ValueError):
            return (
                os.read(sys.stdin.fileno(), 1) if select.select([sys.stdin], [], [], POLL_TIME)[0] else None
            )
    return b""
