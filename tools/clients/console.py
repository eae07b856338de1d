"""`skitter console`: the screen and the keys."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import NestedCompleter, PathCompleter, WordCompleter, merge_completers
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import (
    AnyContainer,
    Float,
    FloatContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.widgets import HorizontalLine, TextArea

from controller.client import Client
from hal.errors import SkitterError
from policies.names import shipped_policies
from tools.clients.cockpit import COMMANDS, Cockpit
from tools.clients.status_text import status_rows
from tools.clients.teleop import MAX_KEY_AGE

POLL_INTERVAL = 0.055  # Two of these are just over the probes' interval.
REDRAW_INTERVAL = 0.2
# Letters never drive: a command typed in haste must not move the robot.
DRIVE_KEYS = {
    "up": {"forward": 1},
    "down": {"forward": -1},
    "left": {"turn": 1},
    "right": {"turn": -1},
    "s-left": {"left": 1},
    "s-right": {"left": -1},
}
KEY_HELP = (
    " SPACE stop   Ctrl-X emergency stop   Ctrl-C leave   Tab commands\n"
    " hold arrows to drive   Shift-Left/Right sidestep   PgUp/PgDn speed"
)
ROW_STYLES = {"state": "bold", "fault": "bold ansired", "warning": "ansiyellow"}
MULTIPLEXER_NOTE = "tmux or screen on the robot hides a stalled SSH link; run it on your own computer instead"


class Console:
    def __init__(self, cockpit: Cockpit) -> None:
        self._cockpit = cockpit
        self._prompt = TextArea(
            prompt="> ",
            multiline=False,
            completer=self._completer(),
            complete_while_typing=False,
            accept_handler=self._accept,
        )
        rows: list[AnyContainer] = [
            Window(FormattedTextControl(self._status), wrap_lines=True, dont_extend_height=True),
            HorizontalLine(),
            self._prompt,
            Window(FormattedTextControl(lambda: "\n".join(cockpit.messages)), wrap_lines=True),
            Window(FormattedTextControl(KEY_HELP), height=2, style="reverse"),
        ]
        menu = Float(CompletionsMenu(), xcursor=True, ycursor=True)
        self._app: Application[None] = Application(
            Layout(FloatContainer(HSplit(rows), [menu]), self._prompt),
            key_bindings=self._keys(),
            full_screen=True,  # So that it asks for no cursor position of its own.
            refresh_interval=REDRAW_INTERVAL,
            min_redraw_interval=POLL_INTERVAL,
        )

    def run(self) -> None:
        self._app.run(pre_run=self._start)

    def _start(self) -> None:
        self._app.create_background_task(self._poll())

    async def _poll(self) -> None:
        cockpit = self._cockpit
        while not cockpit.finished:
            if cockpit.link.should_ask(time.monotonic()):
                self._app.output.ask_for_cpr()
            cockpit.poll()
            await asyncio.sleep(POLL_INTERVAL)
        # Answers still on their way would otherwise be typed into the user's shell.
        give_up = time.monotonic() + MAX_KEY_AGE
        while cockpit.link.is_waiting and time.monotonic() < give_up:  # noqa: ASYNC110
            await asyncio.sleep(POLL_INTERVAL)
        self._app.exit()

    def _accept(self, buffer: Buffer) -> bool:
        self._cockpit.execute(buffer.text)
        return False

    def _space(self) -> None:
        """Between the words of a command it stops only a walk, not a rise."""
        status = self._cockpit.status
        if not self._prompt.text or (status and status["state"] == "walking"):
            self._cockpit.stop_key()
        if self._prompt.text:
            self._prompt.buffer.insert_text(" ")

    def _leave(self) -> None:
        self._cockpit.stop_key()
        self._cockpit.finished = True

    def _keys(self) -> KeyBindings:
        cockpit, keys = self._cockpit, KeyBindings()

        def bind(key: str, action: Callable[[], None]) -> None:
            keys.add(key, eager=True, save_before=lambda _: False)(lambda _: action())

        for key, direction in DRIVE_KEYS.items():
            bind(key, partial(cockpit.press, **direction))
        bind(" ", self._space)
        bind("c-x", partial(cockpit.execute, "estop"))
        bind("c-c", self._leave)
        bind("c-d", self._leave)
        bind("pageup", partial(cockpit.change_speed, 1))
        bind("pagedown", partial(cockpit.change_speed, -1))
        bind(Keys.CPRResponse, lambda: cockpit.link.answered(time.monotonic()))
        return keys

    def _completer(self) -> NestedCompleter:
        def shipped() -> list[str]:
            return list(shipped_policies(self._cockpit.status["robot"])) if self._cockpit.status else []

        files = PathCompleter(
            expanduser=True, file_filter=lambda name: name.endswith(".onnx") or Path(name).is_dir()
        )
        sources = merge_completers([WordCompleter(shipped, WORD=True), files])
        return NestedCompleter({name: sources if name == "policy" else None for name in COMMANDS})

    def _status(self) -> StyleAndTextTuples:
        status, link = self._cockpit.status, self._cockpit.link
        rows = {"fault": "no controller; trying again"} if status is None else status_rows(status)
        styles = dict(ROW_STYLES)
        if link.round_trip is not None and link.is_live(time.monotonic()):
            rows["link"] = f"live, {link.round_trip * 1000:.0f} ms round trip"
        else:
            rows["link"], styles["link"] = "no timely answer from your terminal: stop only", "ansiyellow"
        rows["keys"] = f"drive at {self._cockpit.speed_share:.0%} of the policy's top speed"
        lines: StyleAndTextTuples = []
        for label, text in rows.items():
            lines += [("", "\n"), ("ansicyan", f"{label:<11}"), (styles.get(label, ""), text)]
        return lines[1:]


def run_console(socket: Path | None) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise SkitterError("the console needs a terminal: use `ssh -t`, or `skitter ctl` in scripts")
    with Client(socket, timeout=2.0) as client:
        cockpit = Cockpit(client)
        if "SSH_CONNECTION" in os.environ and ("TMUX" in os.environ or "STY" in os.environ):
            cockpit.say(MULTIPLEXER_NOTE)
        Console(cockpit).run()
