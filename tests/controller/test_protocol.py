import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller import protocol
from controller.protocol import MAX_REQUEST_BYTES, REQUESTS, BadRequest, Request, encode, parse_request

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
values = scalars | st.lists(scalars, max_size=2) | st.just(10**400)
near_requests = st.builds(
    lambda name, fields: json.dumps({"request": name} | fields).encode(),
    st.sampled_from(list(REQUESTS)) | values,
    st.dictionaries(st.sampled_from(["vx", "vy", "yaw_rate", "reason", "source", "\n"]), values, max_size=2),
)
speeds = st.floats(allow_nan=False, allow_infinity=False)


@seeded
@given(st.binary(max_size=60) | near_requests)
def test_any_bytes_give_a_sound_request_or_a_one_line_refusal(line):
    try:
        request = parse_request(line)
    except BadRequest as refusal:
        assert str(refusal).isprintable() and len(str(refusal)) < 200
        return
    assert request.name == json.loads(line)["request"]
    for key, value in request.fields.items():
        assert value.isprintable() if key in ("reason", "source") else math.isfinite(value)


@seeded
@given(speeds, speeds, speeds)
def test_speeds_arrive_exactly(vx, vy, yaw_rate):
    fields = {"vx": vx, "vy": vy, "yaw_rate": yaw_rate}
    assert parse_request(encode({"request": "drive", **fields})) == Request("drive", fields)


def test_a_bom_crlf_and_whole_numbers_read_as_a_clean_line():
    line = b'\xef\xbb\xbf{"request": "drive", "vx": 1}\r'
    assert parse_request(line) == Request("drive", {"vx": 1.0, "vy": 0.0, "yaw_rate": 0.0})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b" " * MAX_REQUEST_BYTES + b"{}", "at most 4096 bytes"),
        (b"[" * (MAX_REQUEST_BYTES // 2) + b"]" * (MAX_REQUEST_BYTES // 2), "nothing nested"),
        (b"[" * MAX_REQUEST_BYTES, "not JSON"),
        (b'{"request": "drive", "vx": [1]}', "nothing nested"),
        (b'{"request": "drive", "vx": NaN}', "vx must be a finite number"),
        (b'{"request": "drive", "vx": true}', "vx must be a finite number"),
        (b'{"request": "drive", "speed": 1}', "no field 'speed'; it takes vx, vy, yaw_rate"),
        (b'{"request": "policy", "source": "\\u001b[2J"}', "printable"),
        (b'{"request": "fly"}', "unknown request 'fly'"),
        (b"\xff", "not JSON"),
    ],
)
def test_refusals_name_the_cause(line, cause):
    with pytest.raises(BadRequest, match=cause):
        parse_request(line)


def test_the_socket_is_looked_for_in_order(tmp_path, monkeypatch):
    service = tmp_path / "run/control.sock"
    monkeypatch.setattr(protocol, "SERVICE_SOCKET", service)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("SKITTER_SOCKET", raising=False)
    assert protocol.socket_path() == tmp_path / "skitter/control.sock"
    service.parent.mkdir()
    assert protocol.socket_path() == service
    assert protocol.socket_path(None, tmp_path / "configured").name == "configured"
    monkeypatch.setenv("SKITTER_SOCKET", "named")
    assert protocol.socket_path(None, tmp_path / "configured").name == "named"
    assert protocol.socket_path("chosen").name == "chosen"


@pytest.mark.parametrize(("given", "kept"), [("a\nb\x1b", "a b "), (None, "None"), ("x" * 900, "x" * 200)])
def test_an_emergency_stop_is_not_refused_for_its_reason(given, kept):
    assert parse_request(encode({"request": "estop", "reason": given})).fields == {"reason": kept}
