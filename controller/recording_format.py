"""What a recording holds: its topics, their schemas, and how a tick becomes messages.

Recordings outlive releases. Fields and topics may be added; any other change needs a new FORMAT, and
the reader must go on opening the old ones.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from controller.status import Inference, Tick
from policies.metadata import Command, sensor_sizes

FORMAT = 1
METADATA_NAME = "skitter"
TICK, POLICY, EVENTS = "/tick", "/policy", "/events"
POLICY_MEDIA_TYPE = "application/onnx"

ANGLES, AXES = ("roll", "pitch", "yaw"), ("x", "y", "z")
# Far finer than any of the sensors, and half the size on disk. A policy's inputs are kept exactly.
DECIMALS = 5
FOXGLOVE_INFO_LEVEL = 2

Message = dict[str, Any]


def schemas(joint_names: Sequence[str]) -> dict[str, tuple[str, Message]]:
    """Each topic's schema name and JSON Schema. Foxglove wants one plain type for every field."""
    number, integer, text = {"type": "number"}, {"type": "integer"}, {"type": "string"}
    vector = {"type": "array", "items": number}

    def record(**fields: Message) -> Message:
        return {"type": "object", "properties": fields}

    def each(names: Sequence[str], kind: Message = number) -> Message:
        return record(**dict.fromkeys(names, kind))

    tick = record(
        state=text,
        command=each(Command._fields),
        attitude=each(ANGLES),
        gyro=each(AXES),
        accel=each(AXES),
        lateness=number,
        battery_volts=number,
        targets=each(joint_names),
        servos=each(joint_names, each(("angle", "volts", "celsius", "holding"))),
    )
    inputs = each(tuple(sensor_sizes(len(joint_names))), vector)
    policy = record(name=text, sha256=text, inputs=inputs, memory=vector, targets=vector)
    log = record(timestamp=each(("sec", "nsec"), integer), level=integer, message=text, name=text)
    return {TICK: ("skitter.Tick", tick), POLICY: ("skitter.Policy", policy), EVENTS: ("foxglove.Log", log)}


def tick_message(tick: Tick, joint_names: Sequence[str]) -> Message:
    sensed = np.array((tick.attitude, tick.gyro, tick.accel), float).round(DECIMALS).tolist()
    message: Message = {
        "state": tick.state.value,
        "command": tick.command._asdict(),
        "attitude": dict(zip(ANGLES, sensed[0], strict=True)),
        "gyro": dict(zip(AXES, sensed[1], strict=True)),
        "accel": dict(zip(AXES, sensed[2], strict=True)),
        "lateness": round(tick.lateness, 6),
    }
    if tick.battery_volts is not None:
        message["battery_volts"] = round(tick.battery_volts, 3)
    if tick.written is not None:
        targets = tick.written.astype(float).round(DECIMALS).tolist()
        message["targets"] = dict(zip(joint_names, targets, strict=True))
    for joint, quantity, value in tick.servo_readings:
        message.setdefault("servos", {}).setdefault(joint, {})[quantity] = round(float(value), DECIMALS)
    return message


def policy_message(inference: Inference, *, with_memory: bool) -> Message:
    """One with memory is a point from which replay can start. The others follow on from the one before."""
    policy = inference.policy
    message: Message = {
        "inputs": {name: np.asarray(inference.sensors[name], np.float32).tolist() for name in policy.inputs},
        "targets": inference.targets.tolist(),
    }
    if with_memory:
        message |= {"name": policy.name, "sha256": policy.sha256, "memory": inference.state.tolist()}
    return message


def event_message(text: str, time_ns: int) -> Message:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    timestamp = {"sec": seconds, "nsec": nanoseconds}
    return {"timestamp": timestamp, "level": FOXGLOVE_INFO_LEVEL, "message": text, "name": "controller"}
