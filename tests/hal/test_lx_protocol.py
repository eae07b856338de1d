"""The example packets were worked out from the vendor's protocol document; some were logged from servos."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hal import lx_protocol as lx
from hal.lx_protocol import Opcode

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
READS = [Opcode.READ_POSITION, Opcode.READ_VOLTAGE, Opcode.READ_TEMPERATURE, Opcode.READ_TORQUE]


@pytest.mark.parametrize(
    ("servo", "tick", "milliseconds", "expected"),
    [
        (1, 500, 1000, "55 55 01 07 01 F4 01 E8 03 16"),
        (2, 0, 1000, "55 55 02 07 01 00 00 E8 03 0A"),
        (18, 800, 40, "55 55 12 07 01 20 03 28 00 9A"),
        (1, 341, 0, "55 55 01 07 01 55 01 00 00 A0"),
    ],
)
def test_moves(servo, tick, milliseconds, expected):
    assert lx.move_packets([servo], [tick], milliseconds) == bytes.fromhex(expected)


@pytest.mark.parametrize(
    ("servo", "opcode", "parameters", "expected"),
    [
        (lx.BROADCAST, Opcode.SET_TORQUE, "00", "55 55 FE 04 1F 00 DE"),
        (1, Opcode.SET_TORQUE, "01", "55 55 01 04 1F 01 DA"),
        (2, Opcode.READ_POSITION, "", "55 55 02 03 1C DE"),
        (1, Opcode.READ_VOLTAGE, "", "55 55 01 03 1B E0"),
        (1, Opcode.READ_TEMPERATURE, "", "55 55 01 03 1A E1"),
        # Staged moves and trims, which the driver does not use, are framed in the same way.
        (1, 7, "F4 01 28 00", "55 55 01 07 07 F4 01 28 00 D3"),
        (lx.BROADCAST, 11, "", "55 55 FE 03 0B F3"),
        (lx.BROADCAST, 12, "", "55 55 FE 03 0C F2"),
        (1, 17, "F6", "55 55 01 04 11 F6 F3"),
        (1, 19, "", "55 55 01 03 13 E8"),
    ],
)
def test_other_packets(servo, opcode, parameters, expected):
    assert lx.packet(servo, opcode, bytes.fromhex(parameters)) == bytes.fromhex(expected)


@pytest.mark.parametrize(
    ("received", "servo", "opcode", "value"),
    [
        ("55 55 02 05 1C F0 01 EB", 2, Opcode.READ_POSITION, 496),
        ("55 55 02 05 1C FE FF DF", 2, Opcode.READ_POSITION, -2),
        ("55 55 01 05 1B 5C 2B 57", 1, Opcode.READ_VOLTAGE, 11100),
        ("55 55 01 04 1A 28 B8", 1, Opcode.READ_TEMPERATURE, 40),
        ("55 55 02 03 1C DE 55 55 02 05 1C F0 01 EB", 2, Opcode.READ_POSITION, 496),  # After an echo.
        ("55 55 02 05 1C 55 55 02 05 1C F0 01 EB", 2, Opcode.READ_POSITION, 496),  # After a cut reply.
        ("55 55 02 03 1C DE", 2, Opcode.READ_POSITION, None),
        ("55 55 02 05 1C F0 01 EB", 3, Opcode.READ_POSITION, None),
        ("55 55 01 05 1B 5C 2B 57", 1, Opcode.READ_POSITION, None),
    ],
)
def test_replies(received, servo, opcode, value):
    assert lx.find_reply(bytes.fromhex(received), servo, opcode) == value


@pytest.mark.parametrize(("tick", "milliseconds"), [(-1, 40), (1001, 40), (500, 30001), (500, -1)])
def test_impossible_moves_are_not_encoded(tick, milliseconds):
    with pytest.raises(ValueError, match="no servo can move"):
        lx.move_packets([1], [tick], milliseconds)


@seeded
@given(st.integers(0, 253), st.integers(0, 1000), st.integers(0, 30000))
def test_the_quick_move_encoder_agrees_with_the_general_one(servo, tick, milliseconds):
    parameters = tick.to_bytes(2, "little") + milliseconds.to_bytes(2, "little")
    assert lx.move_packets([servo], [tick], milliseconds) == lx.packet(servo, Opcode.MOVE, parameters)


def position_reply(servo, ticks):
    fields = bytes([servo, 5, 28]) + ticks.to_bytes(2, "little", signed=True)
    return b"UU" + fields + bytes([255 - sum(fields) % 256])


noise = st.lists(st.sampled_from([0x55, 0x55, 0x00, 0x05, 0x1C, 0xFF]), max_size=20).map(bytes)


@seeded
@given(st.integers(1, 4), st.integers(-32768, 32767), noise, noise)
def test_a_reply_is_found_in_noise(servo, ticks, before, after):
    assert lx.find_reply(before + position_reply(servo, ticks) + after, servo, Opcode.READ_POSITION) == ticks


@seeded
@given(st.integers(0, 253), st.integers(-32768, 32767), st.integers(0, 7), st.integers(1, 255))
def test_a_damaged_or_cut_reply_gives_nothing(servo, ticks, index, damage):
    reply = bytearray(position_reply(servo, ticks))
    assert lx.find_reply(bytes(reply[:index]), servo, Opcode.READ_POSITION) is None
    reply[index] ^= damage
    assert lx.find_reply(bytes(reply), servo, Opcode.READ_POSITION) is None


@seeded
@given(st.binary(max_size=6), st.sampled_from(READS), st.integers(3, 6))
def test_any_bytes_after_a_header_give_a_value_only_with_a_good_checksum(tail, opcode, length):
    received = bytes([0x55, 0x55, 1, length, opcode]) + tail
    intact = len(received) >= length + 3 and sum(received[2 : length + 3]) % 256 == 255
    assert intact or lx.find_reply(received, 1, opcode) is None
