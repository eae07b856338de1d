"""Made-up ticks of a walking robot, for testing what observes them."""

import numpy as np

from controller.recorder import LogWriter
from controller.status import Inference, State, Tick
from hal.description import load_robot
from policies.metadata import Command
from policies.policy import Policy
from tests.policy_files import write_policy

ROBOT = load_robot("spiderpi")
PERIOD = 0.04


def sensing_policy(path, **options):
    """Its targets depend on its memory and on every input, so that replay needs them all."""
    return Policy(write_policy(path, **{"inputs": ("attitude", "gyro", "command"), "gain": 0.1} | options))


def walking_ticks(policy, count, first=0, events=None):
    random = np.random.default_rng(first)
    memory = policy.initial_state()
    for number in range(first, first + count):
        attitude, gyro, accel = random.normal(0, 0.1, (3, 3))
        command = Command(0.1, 0.0, 0.2)
        sensors = {"attitude": attitude, "gyro": gyro, "command": np.array(command)}
        targets, next_memory = policy.step(sensors, memory)
        joint = ROBOT.joint_names[number % 18]
        yield Tick(
            time=number * PERIOD,
            state=State.WALKING,
            command=command,
            attitude=attitude,
            gyro=gyro,
            accel=accel,
            inference=Inference(policy, sensors, memory, targets),
            written=targets,
            servo_readings=((joint, "celsius", 30.0 + number % 18),),
            battery_volts=12.0 - number * 1e-4,
            lateness=0.001,
            events=(events or {}).get(number, ()),
        )
        memory = next_memory


def record(folder, ticks, max_bytes=10**8):
    writer = LogWriter(folder, max_bytes, ROBOT)
    for tick in ticks:
        writer(tick)
    writer.close()
    return sorted(folder.glob("run-*.mcap"))
