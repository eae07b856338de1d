"""Packets of the Hiwonder (LewanSoul) bus servos: `55 55 ID LEN CMD parameters CHECKSUM`, little-endian.

Of the commands that write a servo's flash, whose endurance is not published, only the id's is here.
"""

import struct
from enum import IntEnum
from functools import cache

import numpy as np

BAUD = 115200
BYTE_TIME = 10 / BAUD
HEADER = b"\x55\x55"
BROADCAST = 254
CENTRE_TICK = 500
MAX_TICK = 1000
TICKS_PER_RADIAN = MAX_TICK / np.radians(240)
MAX_MOVE_MILLISECONDS = 30000


class Opcode(IntEnum):
    MOVE = 1
    SET_ID = 13
    READ_ID = 14
    READ_TRIM = 19
    READ_TEMPERATURE = 26
    READ_VOLTAGE = 27
    READ_POSITION = 28
    SET_TORQUE = 31
    READ_TORQUE = 32


REPLY_VALUES = {
    Opcode.READ_ID: struct.Struct("<B"),
    Opcode.READ_TRIM: struct.Struct("<b"),
    Opcode.READ_TEMPERATURE: struct.Struct("<B"),
    Opcode.READ_VOLTAGE: struct.Struct("<H"),
    Opcode.READ_POSITION: struct.Struct("<h"),  # Signed: a servo can read just below zero.
    Opcode.READ_TORQUE: struct.Struct("<B"),
}
_MOVE = struct.Struct("<2sBBBHHB")


@cache
def packet(servo: int, opcode: Opcode, parameters: bytes = b"") -> bytes:
    body = bytes([servo, len(parameters) + 3, opcode]) + parameters
    return HEADER + body + bytes([~sum(body) & 0xFF])


def check_move(ticks: list[int], milliseconds: int) -> None:
    if not 0 <= min(ticks) <= max(ticks) <= MAX_TICK or not 0 <= milliseconds <= MAX_MOVE_MILLISECONDS:
        raise ValueError(f"no servo can move to ticks {ticks} in {milliseconds} ms")


def move_packets(servos: list[int], ticks: list[int], milliseconds: int) -> bytes:
    """One move for each servo. It does not call `packet`, which would take four times as long."""
    check_move(ticks, milliseconds)
    length, opcode = 7, Opcode.MOVE.value
    shared = length + opcode + milliseconds + (milliseconds >> 8)
    return b"".join(
        [
            _MOVE.pack(
                HEADER,
                servo,
                length,
                opcode,
                tick,
                milliseconds,
                ~(shared + servo + tick + (tick >> 8)) & 0xFF,
            )
            for servo, tick in zip(servos, ticks, strict=True)
        ]
    )


def find_reply(received: bytes, servo: int, opcode: Opcode) -> int | None:
    """The value in that servo's intact reply, if there is one among noise, echoes and others' replies."""
    if servo == BROADCAST:  # The reply bears its sender's own id.
        found = (find_reply(received, sender, opcode) for sender in set(received) - {BROADCAST})
        return next((value for value in found if value is not None), None)
    value = REPLY_VALUES[opcode]
    prefix = HEADER + bytes([servo, value.size + 3, opcode])
    start = received.find(prefix)
    while start >= 0:
        end = start + len(prefix) + value.size
        if end < len(received) and received[end] == ~sum(received[start + len(HEADER) : end]) & 0xFF:
            return value.unpack_from(received, start + len(prefix))[0]
        start = received.find(prefix, start + 1)
    return None
