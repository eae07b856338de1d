"""The far end of a pseudo-terminal, for running the real console with nobody at the keyboard."""

import os
import pty
import select
import subprocess
import sys
import termios
import time
from pathlib import Path

UP = b"\x1b[A"
CURSOR_QUESTION, CURSOR_ANSWER = b"\x1b[6n", b"\x1b[1;1R"


class ConsoleTerminal:
    def __init__(self, socket: Path) -> None:
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (30, 120))
        command = [sys.executable, "-m", "tools", "console", "--socket", str(socket)]
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, env=os.environ | {"TERM": "xterm"}
        )
        os.close(slave)
        self.output = b""
        """All that has been drawn."""
        self.answers = 0

    def type(self, keys: bytes) -> None:
        os.write(self._master, keys)

    def attend(self, seconds: float) -> None:
        """Read what is drawn, and answer as a terminal does. Between calls, the link is stalled."""
        end = time.monotonic() + seconds
        while select.select([self._master], [], [], max(end - time.monotonic(), 0))[0]:
            try:
                drawn = os.read(self._master, 65536)
            except OSError:  # The console has gone.
                return
            questions = (self.output[1 - len(CURSOR_QUESTION) :] + drawn).count(CURSOR_QUESTION)
            self.output += drawn
            self.answers += questions
            self.type(CURSOR_ANSWER * questions)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)
