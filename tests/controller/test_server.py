import errno
import json
import os
import socket
import stat
import threading
import time
from contextlib import ExitStack, suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller import server
from controller.client import Client, RequestRefused, Unreachable
from controller.recording import open_log
from controller.server import MAX_CLIENTS, TURN_GAP, listen
from hal.errors import SkitterError
from tests.live import PATIENCE, live_controller, until
from tests.policy_files import write_policy
from tools.recordings.replay import replay_log

STATUS, DRIVE = b'{"request":"status"}\n', b'{"request":"drive","vx":0.1}\n'


@pytest.fixture
def live():
    with live_controller() as live:
        yield live


@pytest.fixture(scope="module")
def limp():
    with live_controller() as live:
        yield live


def dial(live):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(live.path))
    connection.settimeout(PATIENCE)
    return connection


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(st.just(STATUS[:-1]) | st.binary(max_size=30).map(lambda b: b.replace(b"\n", b"")), max_size=6),
    st.integers(1, 60),
)
def test_each_line_gets_one_reply_in_order_however_the_bytes_are_split(limp, lines, size):
    data = b"".join(line + b"\n" for line in lines)
    with dial(limp) as connection:
        for start in range(0, len(data), size):
            connection.sendall(data[start : start + size])
        connection.shutdown(socket.SHUT_WR)
        replies = [json.loads(line) for line in connection.makefile()]
    assert [reply["ok"] for reply in replies] == [line == STATUS[:-1] for line in lines]
    assert limp.emulation.servos.moves_heard == 0


def test_an_endless_line_is_refused_at_the_limit(limp):
    with dial(limp) as connection:
        connection.sendall(b"[" * 50_000)
        assert "4096 bytes" in json.loads(connection.makefile().readline())["error"]


def test_a_client_that_never_reads_is_dropped(live, monkeypatch):
    monkeypatch.setattr(server, "TURN_GAP", 0)
    answered, send = threading.Semaphore(0), server._send

    def counted(*arguments):
        try:
            send(*arguments)
        finally:
            answered.release()

    monkeypatch.setattr(server, "_send", counted)
    with dial(live) as connection, pytest.raises(ConnectionError):
        for _ in range(10_000):
            connection.sendall(STATUS)
            answered.acquire(timeout=0.1)
    assert live.client.status()["state"] == "limp"


def test_floods_share_a_fixed_rate_and_an_emergency_stop_gets_through(live, monkeypatch):
    served, parse, done = [], server.parse_request, threading.Event()
    monkeypatch.setattr(server, "parse_request", lambda line: served.append(time.monotonic()) or parse(line))

    def flood():
        with dial(live) as connection, connection.makefile() as replies:
            while not done.is_set():
                connection.sendall(b"garbage\n")
                replies.readline()

    threads = [threading.Thread(target=flood) for _ in range(6)]
    for thread in threads:
        thread.start()
    try:
        until(lambda: len(served) > 100)
        assert live.client.estop("test")["fault"] == "emergency stop: test"
    finally:
        done.set()
        for thread in threads:
            thread.join()
    gaps = sorted(later - earlier for earlier, later in pairwise(served))
    assert gaps[len(gaps) // 4] > 0.9 * TURN_GAP


def test_idle_clients_cannot_lock_out_an_emergency_stop(live):
    with ExitStack() as stack:
        idle = [stack.enter_context(dial(live)) for _ in range(3 * MAX_CLIENTS)]
        assert live.client.estop()["state"] == "fault"
        assert idle[0].recv(1) == b""


def test_a_backlog_of_drive_requests_moves_nothing(live):
    live.client.stand()
    with dial(live) as connection:
        connection.sendall(DRIVE * 100)
        assert "at most 8 requests at once" in connection.makefile().readline()
    live.pass_ticks(3)
    assert "walking" not in {tick.state for tick in live.ticks}


def test_one_client_drives_until_it_disconnects(live):
    live.client.stand()
    with Client(live.path) as driver:
        assert driver.drive(0.1)["command"] == {"vx": 0.1, "vy": 0.0, "yaw_rate": 0.0}
        with pytest.raises(RequestRefused, match="another client is driving"):
            live.client.drive(0.2)
    assert until(lambda: live.client.status()["last_stop"]) == "the driving client disconnected"


def test_another_clients_stop_ends_a_timed_walk_for_good(live):
    live.client.stand()

    def interrupt():
        until(lambda: live.state() == "walking")
        with Client(live.path) as other:
            other.stop()

    thread = threading.Thread(target=interrupt)
    thread.start()
    with pytest.raises(RequestRefused, match="another client asked to stop"):
        live.client.walk(30)
    thread.join()
    assert live.state() == "standing"


def test_a_walk_replays_after_its_policy_was_switched_and_the_file_replaced(live):
    live.client.stand()
    live.client.walk(0.3)
    other = write_policy(live.folder / "other.onnx", inputs=("attitude",), gain=0.5, swing=0.1)
    assert live.client.switch_policy(other)["policy"] == "other"
    other.write_text("replaced")
    with pytest.raises(RequestRefused, match=r"other\.onnx: truncated"):
        live.client.switch_policy(other)
    live.client.walk(0.3)
    assert (0.4, 0, 0) in [tick.command for tick in live.ticks]  # The second policy's own pace.
    steps = sum(tick.inference is not None for tick in live.ticks)

    def replayed():
        with suppress(SkitterError):
            result = replay_log(open_log([live.folder / "log"]))
            return result.steps == steps and result

    result = until(replayed)
    assert (result.policies, result.largest_difference) == (["gait", "other"], 0)


def test_stand_says_why_the_robot_did_not(live):
    live.emulation.servos.dead.add(4)
    with pytest.raises(RequestRefused, match="left_middle_femur"):
        live.client.stand()


def test_a_full_disk_is_a_warning_and_the_robot_still_stands(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with live_controller() as live:
        [warning] = until(lambda: live.client.status()["warnings"])
        assert warning.endswith("log: No space left on device")
        assert live.client.stand()["state"] == "standing"


def test_the_socket_is_for_one_group_and_one_controller(limp):
    assert stat.S_IMODE(limp.path.stat().st_mode) == 0o660
    with pytest.raises(SkitterError, match="already running"), listen(limp.path):
        pass
    assert limp.client.status()["state"] == "limp"


def test_a_stale_socket_is_replaced_and_any_other_file_is_not(limp):
    stale, precious = limp.folder / "stale", limp.folder / "precious"
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(stale))
    with pytest.raises(Unreachable, match="no controller is listening"):
        Client(stale).status()
    with listen(stale), pytest.raises(Unreachable, match="does not answer"):
        Client(stale, timeout=0.05).status()
    assert not stale.exists()
    precious.write_text("mine")
    with pytest.raises(SkitterError, match="not a socket"), listen(precious):
        pass
    assert precious.read_text() == "mine"
