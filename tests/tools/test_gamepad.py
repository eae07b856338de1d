import struct

import pytest

from hal.errors import SkitterError
from tests.live import live_controller, until
from tools.clients.gamepad import Gamepad, run_gamepad

# From linux/joystick.h, and an Xbox pad's numbers.
BUTTON, AXIS, INITIAL = 1, 2, 0x80
A, B, LB, RB = 0, 1, 4, 5


@pytest.fixture
def live():
    with live_controller() as live:
        yield live


def test_the_stick_drives_only_while_the_button_is_held_and_the_pad_is_heard(live):
    pad = Gamepad(live.client, print)

    def after(now, *events):
        for event in events:
            pad.feed(*event, now)
        pad.poll(now)
        status = live.client.status()
        return status["state"] == "walking" and tuple(status["command"].values())

    after(0, (1, BUTTON, A))
    until(lambda: live.state() == "standing")
    assert not after(1, (-32767, AXIS, 1), (2000, AXIS, 0))
    assert after(2, (1, BUTTON, LB)) == (0.3, 0, 0)
    assert after(3, (32767, AXIS, 0)) == (0.3, 0, -0.5)
    assert after(4, (1, BUTTON, RB)) == (0.3, -0.1, 0)
    assert not after(6.5)
    assert after(7, (32767, AXIS, 1)) == (-0.2, -0.1, 0)
    assert not after(8, (0, BUTTON, LB))


def test_buttons_held_at_the_start_ask_for_nothing_and_unplugging_ends_it(live, tmp_path):
    events = [
        (1, BUTTON | INITIAL, A),
        (1, BUTTON | INITIAL, LB),
        (-32767, AXIS | INITIAL, 1),
        (1, BUTTON, B),
    ]
    (tmp_path / "js0").write_bytes(b"".join(struct.pack("=IhBB", 0, *event) for event in events))
    with pytest.raises(SkitterError, match="the gamepad is gone"):
        run_gamepad(tmp_path / "js0", live.client, print)
    assert [event for tick in live.ticks for event in tick.events if "->" in event] == ["limp -> fault"]
    with pytest.raises(SkitterError, match="No such file"):
        run_gamepad(tmp_path / "js1", live.client, print)
