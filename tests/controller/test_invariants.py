"""Random requests and faults, judged by the frames that reach the servos, or the Mini Pupper's proxy."""

import gc
import math
import os
import random
import sys
from contextlib import suppress

import numpy as np
import pytest

from controller.status import Refused, State
from hal.boards import BOARDS
from policies.metadata import Command
from policies.policy import load_policy
from tests.controller.harness import EVERY_BOARD, running
from tests.policy_files import write_policy

SEEDS = range(int(os.environ.get("SKITTER_TEST_SEEDS", 30)))
MINUTES = float(os.environ.get("SKITTER_TEST_MINUTES", 2))


class Referee:
    """Keeps its own record of what has been asked for, and checks each tick against it."""

    def __init__(self, robot):
        self.robot, self.frames = robot, []
        self.may_move = False
        self.driven_at = -math.inf
        self.fault = self.last_targets = None
        owner, name, self.check_frame = robot.servos, "hear", self.check_lx_frame
        if robot.board == "esp32":
            owner, name, self.check_frame = robot.wire, "answer", self.check_proxy_request
        hear = getattr(owner, name)
        setattr(owner, name, lambda *frame: self.frames.append(frame[:-1]) or hear(*frame))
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
        if self.last_targets is None:
            self.resting = self.robot.body.joint_angles()
        for frame in frames:
            self.check_frame(*frame)
        if tick.written is not None:
            robot = self.robot.description
            knees = robot.link_angles(tick.written)[2::3]
            assert (robot.knee_limits[0] - 1e-9 <= knees).all() and (
                knees <= robot.knee_limits[1] + 1e-9
            ).all()
            if self.last_targets is not None:
                step = {"spiderpi": 8 / 25, "minipupper2": 12 / 50}[robot.name]
                assert np.abs(tick.written - self.last_targets).max() <= step + 1e-9
            self.last_targets = tick.written

    def check_lx_frame(self, servo, command, data):
        assert command in (1, 26, 27, 28, 31, 32)
        if command == 31 and data != b"\0":
            # The Pi 5 driver's test of which command is limp, on a servo that was holding already.
            assert self.robot.board == "pi5" and self.robot.wire.loss + self.robot.wire.corruption
        if command == 1:
            assert self.may_move
            robot = self.robot.description
            index = robot.servo_ids.index(servo)
            angle = (int.from_bytes(data[:2], "little") - 500) * math.radians(0.24) * robot.signs[index]
            assert robot.lower[index] - 0.0021 <= angle <= robot.upper[index] + 0.0021

    def check_proxy_request(self, request):
        assert set(request[2:14]) in (set(), {0}, {1})
        if any(request[2:14]):
            assert self.may_move
            goals = np.frombuffer(request[14:], "<i2")
            robot = self.robot.description
            angles = robot.pose("neutral") + (goals - 512) * robot.signs / 175.07
            # A joint that lies outside its limits is led in from where it is.
            assert (np.minimum(robot.lower, self.resting) - 0.012 <= angles).all()
            assert (angles <= np.maximum(robot.upper, self.resting) + 0.012).all()


def inject(robot, draw):
    emulation, index = robot.emulation, draw.randrange(len(robot.names))
    low = robot.description.settings.battery.low
    common = [
        lambda: setattr(robot.wire, draw.choice(["loss", "corruption"]), draw.choice([0.02, 0.3, 1])),
        lambda: setattr(robot.wire, "unplugged", True),
        lambda: robot.servos.dead.add(index),
        lambda: robot.body.obstruct(index, *sorted([draw.uniform(-2, 2), draw.uniform(-2, 2)])),
        lambda: setattr(emulation.imu, "error_rate", draw.choice([0.1, 1])),
        lambda: setattr(emulation.imu, "frozen", True),
        lambda: setattr(emulation.battery, "rest_volts", draw.uniform(4, low + 0.5)),
        lambda: setattr(emulation.host, "celsius", 90),
        lambda: robot.body.turn((draw.uniform(2, 8), 0, 0), 0.2),
        lambda: robot.clock.sleep(draw.uniform(0, 0.7)),
    ]
    on_a_spiderpi = [
        lambda: setattr(robot.wire, "reply_delay", draw.uniform(0, 0.01)),
        lambda: robot.servos.celsius.put(index, draw.uniform(60, 100)),
    ]
    on_one_board = {
        "pi4": [
            *on_a_spiderpi,
            lambda: setattr(robot.wire, "echo", True),
            lambda: emulation.imu.brown_out(),
            lambda: setattr(emulation.pins, "key1", True),
        ],
        "pi5": [*on_a_spiderpi, lambda: robot.wire.press_key()],
        "esp32": [lambda: setattr(robot.wire, "uart_dead", True)],
    }
    draw.choice(common + on_one_board[robot.board])()


def heal(robot):
    emulation = robot.emulation
    vars(robot.wire).update(
        loss=0, corruption=0, echo=False, unplugged=False, uart_dead=False, reply_delay=0.001
    )
    vars(emulation.imu).update(error_rate=0, frozen=False)
    emulation.battery.rest_volts, emulation.host.celsius = robot.description.settings.battery.rated, 50
    robot.servos.dead.clear()
    if robot.board == "pi4":
        emulation.pins.key1 = False
    if robot.board != "esp32":
        robot.servos.celsius[:] = 30
    for index in range(len(robot.names)):
        robot.body.obstruct(index)
    if (roll := math.atan2(*robot.body.inertial()[1][1:])) and abs(roll) > 0.05:
        robot.body.turn((-roll / 0.2, 0, 0), 0.2)


@pytest.mark.parametrize("seed", SEEDS)
async def test_invariants_hold_under_random_requests_and_faults(tmp_path, seed):
    draw, board = random.Random(seed), EVERY_BOARD[seed % len(EVERY_BOARD)]
    options = {"swing": draw.choice([0.3, 3]), "nan_after": draw.choice([None, None, 30])}
    path = write_policy(
        tmp_path / "p.onnx", made_for=BOARDS[board].robot, inputs=["attitude", "command"], **options
    )
    async with running(load_policy(path), seed=seed, board=board) as robot:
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
    swinging, board, record_property
):
    """SKITTER_TEST_MINUTES=60 makes it an hour."""
    async with running(swinging(board), board=board) as robot:
        robot.wire.loss, robot.emulation.battery.capacity = 0.01, math.inf
        await robot.walk()
        blocks = []
        for _ in range(round(MINUTES * 4)):
            robot.ticks.clear()
            await robot.wait(15)
            assert robot.events == []
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        assert robot.status.state is State.WALKING
        assert robot.status.clamps == robot.status.missed_ticks == 0
        record_property("blocks_grown", blocks[-1] - blocks[1])
        assert blocks[-1] - blocks[1] < 500
