"""Frames of the SpiderPi's Pi 5 board: `AA 55 FUNCTION LENGTH data CRC`, little-endian."""

import struct
from enum import IntEnum
from functools import reduce
from itertools import chain

from hal import lx_protocol as lx

BAUD = 1_000_000
BYTE_TIME = 10 / BAUD
HEADER = b"\xaa\x55"
LONGEST_REPORT = 32
"""Bytes of data. A longer length is noise, and waiting for it would hold up the frames behind."""


class Function(IntEnum):
    SERVO = 5
    KEY = 6
    IMU = 7


MOVE, SET_ID = 0x01, 0x10
LIMP, HOLD = 0x0B, 0x0C
"""As three firmware sources have them. The vendor's Python has them the other way round."""
READS = {
    lx.Opcode.READ_POSITION: 0x05,
    lx.Opcode.READ_VOLTAGE: 0x07,
    lx.Opcode.READ_TEMPERATURE: 0x09,
    lx.Opcode.READ_TORQUE: 0x0D,
    lx.Opcode.READ_ID: 0x12,
    lx.Opcode.READ_TRIM: 0x22,
}
IMU_REPORT = struct.Struct("<6f")

_CRC_TABLE = [reduce(lambda crc, _: crc >> 1 ^ 0x8C * (crc & 1), range(8), byte) for byte in range(256)]


def crc8(data: bytes) -> int:
    """CRC-8/MAXIM."""
    crc = 0
    for byte in data:
        crc = _CRC_TABLE[crc ^ byte]
    return crc


def frame(function: Function, data: bytes) -> bytes:
    body = bytes([function, len(data)]) + data
    return HEADER + body + bytes([crc8(body)])


def servo_frame(*fields: int) -> bytes:
    return frame(Function.SERVO, bytes(fields))


def move_frame(servos: list[int], ticks: list[int], milliseconds: int) -> bytes:
    lx.check_move(ticks, milliseconds)
    pairs = chain.from_iterable(zip(servos, ticks, strict=True))
    data = struct.pack("<BHB" + "BH" * len(servos), MOVE, milliseconds, len(servos), *pairs)
    return frame(Function.SERVO, data)


def split_frames(stream: bytes) -> tuple[list[tuple[int, bytes]], bytes]:
    """The function and data of each intact frame among noise, and the tail that may yet become one."""
    frames: list[tuple[int, bytes]] = []
    at = 0
    while (start := stream.find(HEADER, at)) >= 0:
        if len(stream) < start + 4:
            return frames, stream[start:]
        length, at = stream[start + 3], start + 1
        if length > LONGEST_REPORT:
            continue
        if len(stream) <= (end := start + 4 + length):
            return frames, stream[start:]
        if crc8(stream[start + 2 : end]) == stream[end]:
            frames.append((stream[start + 2], stream[start + 4 : end]))
            at = end + 1
    return frames, stream[at:][-1:]
