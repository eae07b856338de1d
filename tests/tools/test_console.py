"""The real console, in a pseudo-terminal and in tmux, on a real controller."""

import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from controller.client import Client
from tests.live import live_controller, until
from tests.policy_files import write_policy
from tools.benchmarks.terminal import UP, ConsoleTerminal
from tools.clients.cockpit import LATE, Cockpit
from tools.clients.console import Console


def times_walked(live):
    return sum("standing -> walking" in tick.events for tick in live.ticks)


def test_a_stalled_link_stops_the_robot_and_its_backlog_moves_nothing():
    with live_controller() as live, closing(ConsoleTerminal(live.path)) as terminal:

        def attend():
            terminal.attend(0.03)

        def hold_up():
            terminal.type(UP)
            attend()

        live.client.stand()
        until(lambda: live.state() == "walking", hold_up)
        assert live.ticks[-1].command == (0.15, 0, 0)

        # Keys still arrive, at a keyboard's pace, but no answers do: to the console they are a backlog.
        until(lambda: live.state() == "standing", lambda: (terminal.type(UP), live.pass_ticks(1)))
        walks = times_walked(live)
        for keys in [UP, UP, b"walk 5\r", UP, b"sit\r", UP]:
            terminal.type(keys)
            live.pass_ticks(1)
        answers = terminal.answers
        until(lambda: b"late input is ignored" in terminal.output and terminal.answers > answers + 12, attend)
        assert (live.state(), times_walked(live)) == ("standing", walks)

        until(lambda: live.state() == "walking", hold_up)
        terminal.type(b"\x18")
        until(lambda: live.state() == "fault")
        terminal.type(b"\x03")
        until(lambda: terminal.process.poll() is not None, attend)
        assert terminal.process.returncode == 0


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_status_completion_help_and_the_stop_key_in_tmux():
    with live_controller() as live:

        def tmux(*arguments):
            command = ["tmux", "-f", "/dev/null", "-S", live.folder / "tmux", *arguments]
            return subprocess.run(command, capture_output=True, text=True).stdout

        def see(*texts):
            until(lambda: all(text in tmux("capture-pane", "-p") for text in texts))

        tmux("new", "-d", "-x80", "-y24", sys.executable, "-m", "tools", "console", "--socket", live.path)
        try:
            see("state      limp", "link       live", "battery    12.", "hottest    30 C", "25 Hz")
            tmux("send", "help", "Enter", "sta", "Tab")
            see("> stand", "clear a fault")
            tmux("send", "Enter")
            see("state      standing")
            tmux("send", "walk 30 -0.1", "Enter")
            see("state      walking", "vx -0.10 m/s")
            tmux("send", "Space")
            see("state      standing", "last stop  asked to stop")
        finally:
            tmux("kill-server")


@pytest.fixture
def seated():
    """A cockpit on a standing robot with one fixed pace, and a link whose time stands still."""
    with live_controller(inputs=("attitude",)) as live, Client(live.path) as client:
        client.stand()
        live.now = 0.0
        cockpit = Cockpit(client, lambda: live.now)
        cockpit.link.should_ask(0.0)
        cockpit.link.answered(0.0)
        yield live, cockpit


def test_only_the_forward_key_drives_a_fixed_pace(seated):
    _, cockpit = seated
    for direction in ({"forward": -1}, {"turn": 1}, {"left": 1}):
        cockpit.press(**direction)
        cockpit.poll()
        assert cockpit.status["state"] == "standing" and "cannot go that way" in cockpit.messages[-1]
    cockpit.press(forward=1)
    cockpit.poll()
    assert cockpit.status["command"]["vx"] == 0.4


def test_mistyped_commands_are_explained(seated):
    _, cockpit = seated
    causes = {
        "jump": "unknown command 'jump'",
        "walk": "usage: walk",
        "walk far": "takes numbers",
        "walk 99": "at most 30 s",
        "policy 'a": "No closing quotation",
    }
    for line, cause in causes.items():
        cockpit.execute(line)
        assert cause in cockpit.messages[-1]
    cockpit.execute("policy absent.onnx")
    until(lambda: "absent.onnx: No such file" in "".join(cockpit.messages))


def test_late_input_can_stop_the_robot_but_not_reset_it(seated):
    live, cockpit = seated
    live.now = 10.0
    cockpit.execute("estop")
    cockpit.execute("reset")
    assert (live.client.status()["state"], cockpit.messages[-1]) == ("fault", LATE)


def test_tab_offers_this_robots_policies_and_a_path_needs_no_quotes(tmp_path):
    (folder := tmp_path / "Ann's runs").mkdir()
    with live_controller() as live:
        cockpit = Cockpit(live.client)
        cockpit.link.is_live = lambda _: True
        completions = Console(cockpit)._completer().get_completions(Document("policy tr"), CompleteEvent())
        assert [completion.text for completion in completions] == ["tripod"]
        cockpit.execute(f"policy {write_policy(folder / 'policy.onnx')}")
        until(lambda: cockpit.messages)
        assert list(cockpit.messages) == ["the policy is now Ann's runs"]
