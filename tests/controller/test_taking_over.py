"""Servos that are somewhere unexpected, or that someone else switched on."""

import numpy as np
import pytest

from controller.release import release
from controller.status import Refused, State
from tests.controller.harness import DRIVER, running


@pytest.mark.parametrize("request_name", ["stop", "sit"])
async def test_cutting_a_rise_short_does_not_throw_in_a_joint_from_outside_its_limits(
    swinging, board, request_name
):
    async with running(swinging(board), board=board) as robot:
        robot.controller.estop()
        await robot.run(5)
        robot.controller.reset()
        outside = robot.description.upper[0] + 0.6
        robot.emulation.hand.place(0, outside)
        robot.controller.stand()
        await robot.until(lambda: robot.ticks[-1].written is not None)
        getattr(robot.controller, request_name)()
        with pytest.raises(Refused):
            robot.controller.drive(robot.controller.policy.top_command, DRIVER)
        angles = []
        for _ in range(robot.ticks_in(1)):
            angles.append(robot.emulation.joint_angles()[0])
            await robot.run()
        assert np.abs(np.diff(angles)).max() * robot.rate_hz < 1.5
        assert angles[-1] < outside - 0.55


@pytest.mark.parametrize("board", ["pi4", "pi5"])
async def test_a_spiderpi_that_was_left_holding_says_so_and_sits_when_asked(swinging, board):
    async with running(swinging(board), board=board) as robot:
        robot.devices.servos.move(robot.description.pose("stand"), 0)
        await robot.wait(2)
        assert "did not set" in robot.status.warnings[0]
        robot.controller.sit()
        await robot.until(State.LIMP)
        await robot.wait(1)
        assert robot.body.joint_angles() == pytest.approx(robot.description.pose("sit"), abs=0.006)
        assert not any(robot.servos.holding) and not robot.status.warnings


async def test_a_hot_servo_that_was_left_holding_is_named_and_nothing_moves_until_asked(swinging_policy):
    async with running(swinging_policy) as robot:
        robot.devices.servos.move(robot.description.pose("stand"), 0)
        robot.servos.celsius[0] = 75
        await robot.wait(3)
        assert "too hot" in robot.status.warnings[0] and all(robot.servos.holding)
        assert all(tick.written is None for tick in robot.ticks)
        robot.controller.sit()
        await robot.until(lambda: not any(robot.servos.holding))


async def test_a_shutdown_at_once_lowers_a_spiderpi_that_was_left_holding(swinging_policy):
    async with running(swinging_policy) as robot:
        robot.devices.servos.move(robot.description.pose("stand"), 0)
        robot.controller.shutdown()
        await robot.task
        assert robot.body.joint_angles() == pytest.approx(robot.description.pose("sit"), abs=0.006)
        assert not any(robot.servos.holding)


async def test_left_holding_with_a_dead_servo_sit_says_why_not_and_a_shutdown_lowers_it(swinging_policy):
    async with running(swinging_policy) as robot:
        robot.devices.servos.move(robot.description.pose("stand"), 0)
        robot.servos.dead.add(0)
        await robot.wait(2)
        with pytest.raises(Refused, match="left_front_coxa gives no steady angle"):
            robot.controller.sit()
        robot.controller.shutdown()
        await robot.task
        assert robot.body.joint_angles()[1:] == pytest.approx(robot.description.pose("sit")[1:], abs=0.006)
        assert not any(robot.servos.holding[1:])


async def test_a_dead_legs_last_load_does_not_make_a_limp_mini_pupper_move(swinging):
    async with running(swinging("esp32"), board="esp32") as robot:
        robot.body.joint_loads = lambda: np.full(12, 0.2)
        await robot.walk()
        robot.servos.dead.update({3, 4, 5})
        robot.controller.estop()
        await robot.wait(1)
        robot.controller.reset()
        moves = robot.servos.moves_heard
        assert not robot.status.warnings
        robot.controller.shutdown()
        await robot.task
        assert "nothing was moved" in release(robot.description, robot.devices, robot.clock)
        assert robot.servos.moves_heard == moves


async def test_every_servo_goes_limp_behind_a_pi_5_board_with_a_short_queue(swinging):
    async with running(swinging("pi5"), board="pi5") as robot:
        await robot.walk()
        robot.wire.queue_depth = 2
        robot.controller.estop()
        assert await robot.seconds_until(lambda: not any(robot.servos.holding)) < 1


async def test_a_driver_cannot_walk_straight_on_after_someone_asks_it_to_stand(swinging_policy):
    async with running(swinging_policy) as robot:
        await robot.walk()
        robot.controller.stand()
        with pytest.raises(Refused, match="asked to stand"):
            robot.controller.drive(robot.command, DRIVER)
