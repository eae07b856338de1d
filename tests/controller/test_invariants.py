"""Random requests and faults, judged by the frames that reach the servos."""

import gc
import math
import os
import random
import sys
from contextlib import suppress

import numpy as np
import pytest

from controller.status import Refused, State
from policies.metadata import Command
from policies.policy import load_policy
from tests.controller.harness import ROBOT, running
from tests.policy_files import write_policy

TICKS_PER_RADIAN = 1 / math.radians(0.24)
ENDS = np.sort(500 + np.array([ROBOT.lower, ROBOT.upper]) * ROBOT.signs * TICKS_PER_RADIAN, axis=0)
SPANS = dict(zip(ROBOT.servo_ids, ENDS.T, strict=True))
SEEDS = range(int(os.environ.get("SKITTER_TEST_SEEDS", 24)))
MINUTES = float(os.environ.get("SKITTER_TEST_MINUTES", 4))


class Referee:
    """Keeps its own record of what has been asked for, and checks each tick against it."""

    def __init__(self, robot):
        self.robot, self.frames = robot, []
        self.may_move = False
        self.driven_at = -math.inf
        self.fault = self.last_targets = None
        hear = robot.servos.hear
        robot.servos.hear = lambda *frame: self.frames.append(frame[:3]) or hear(*frame)
        robot.controller.observers.append(self.check)

    def request(self, name, *arguments):
        with suppress(Refused):
            getattr(self.robot.controller, name)(*arguments)
            if name == "stand":
                assert self.fault is None
                self.may_move = True
            elif name == "drive":
                self.driven_at = self.robot.clock.now()
            elif name == "reset":
                self.fault = None
            elif name == "estop":
                self.may_move = False

    def check(self, tick):
        status, frames, self.frames = self.robot.status, self.frames, []
        if tick.state in (State.LIMP, State.FAULT):
            self.may_move, self.last_targets = False, None
        if status.state is State.FAULT or self.fault:
            assert status.fault and status.fault == (self.fault or status.fault)
        if status.fault:
            assert status.state in (State.SITTING, State.FAULT)
        self.fault = status.fault
        if tick.state is State.WALKING:
            assert tick.time - self.driven_at < 0.5
        for servo, command, data in frames:
            assert command in (1, 26, 27, 28) or (command, data) == (31, b"\0")
            if command == 1:
                assert self.may_move
                assert SPANS[servo][0] - 0.5 <= int.from_bytes(data[:2], "little") <= SPANS[servo][1] + 0.5
        if tick.written is not None:
            if self.last_targets is not None:
                assert np.abs(tick.written - self.last_targets).max() <= 8 / 25 + 1e-9
            self.last_targets = tick.written


def inject(robot, draw):
    emulation, index = robot.emulation, draw.randrange(18)
    draw.choice(
        [
            lambda: setattr(robot.wire, draw.choice(["loss", "corruption"]), draw.choice([0.02, 0.3, 1])),
            lambda: setattr(robot.wire, draw.choice(["echo", "unplugged"]), True),
            lambda: setattr(robot.wire, "reply_delay", draw.uniform(0, 0.01)),
            lambda: robot.servos.dead.add(index),
            lambda: robot.servos.celsius.put(index, draw.uniform(60, 100)),
            lambda: robot.body.obstruct(index, *sorted([draw.uniform(-2, 2), draw.uniform(-2, 2)])),
            lambda: setattr(emulation.imu, "error_rate", draw.choice([0.1, 1])),
            lambda: setattr(emulation.imu, "frozen", True),
            emulation.imu.brown_out,
            lambda: setattr(emulation.battery, "rest_volts", draw.uniform(4, 10.5)),
            lambda: setattr(emulation.pins, "key1", True),
            lambda: setattr(emulation.host, "celsius", 90),
            lambda: robot.body.turn((draw.uniform(2, 8), 0, 0), 0.2),
            lambda: robot.clock.sleep(draw.uniform(0, 0.7)),
        ]
    )()


def heal(robot):
    emulation = robot.emulation
    vars(robot.wire).update(loss=0, corruption=0, echo=False, unplugged=False, reply_delay=0.001)
    vars(emulation.imu).update(error_rate=0, frozen=False)
    emulation.battery.rest_volts, emulation.pins.key1, emulation.host.celsius = 12, False, 50
    robot.servos.dead.clear()
    robot.servos.celsius[:] = 30
    for index in range(18):
        robot.body.obstruct(index)
    if (roll := math.atan2(*robot.body.inertial()[1][1:])) and abs(roll) > 0.05:
        robot.body.turn((-roll / 0.2, 0, 0), 0.2)


@pytest.mark.parametrize("seed", SEEDS)
async def test_invariants_hold_under_random_requests_and_faults(tmp_path, seed):
    draw = random.Random(seed)
    options = {"swing": draw.choice([0.3, 3]), "nan_after": draw.choice([None, None, 30])}
    policy = load_policy(write_policy(tmp_path / "p.onnx", inputs=["attitude", "command"], **options))
    async with running(policy, seed=seed) as robot:
        referee = Referee(robot)
        referee.request("stand")
        await robot.until(State.STANDING)
        referee.request("drive", Command(0.1), "a")
        for _ in range(120):
            client, command = draw.choice("aaab"), Command(draw.uniform(-0.25, 0.35))
            requests = [("drive", command, client), ("stand",), ("reset",), ("stop", client), ("sit",)]
            requests += [("disconnect", client), ("estop",)]
            referee.request(*draw.choices(requests, [40, 10, 10, 2, 1, 1, 1])[0])
            if draw.random() < 0.06:
                inject(robot, draw)
            elif draw.random() < 0.15:
                heal(robot)
            await robot.run(draw.choice([0, 1, 5, 10, 15]))
        heal(robot)
        robot.controller.shutdown()
        await robot.task
        assert not any(robot.servos.holding)


async def test_a_long_walk_with_packet_loss_never_stops_and_holds_no_more_memory(
    swinging_policy, record_property
):
    """SKITTER_TEST_MINUTES=60 makes it an hour."""
    async with running(swinging_policy) as robot:
        robot.wire.loss, robot.emulation.battery.capacity = 0.01, math.inf
        await robot.walk()
        blocks = []
        for _ in range(round(MINUTES * 2)):
            robot.ticks.clear()
            await robot.run(30 * 25)
            assert robot.events == []
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        assert robot.status.state is State.WALKING
        assert robot.status.clamps == robot.status.missed_ticks == 0
        record_property("blocks_grown", blocks[-1] - blocks[1])
        assert blocks[-1] - blocks[1] < 500
