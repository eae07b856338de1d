"""What only this robot does: it switches its own servos on, and they cannot time a move."""

import numpy as np
import pytest

from controller.status import Refused, State
from tests.controller.harness import running

HOLDING = "the servos are holding a pose that skitter did not set; ask it to stand or to sit"


@pytest.fixture
async def robot(swinging):
    async with running(swinging("esp32")) as harness:
        yield harness


@pytest.fixture
async def booted(robot):
    robot.wire.boot()
    await robot.wait(4.7)
    return robot


def watch_speed(robot):
    angles = [robot.body.joint_angles()]
    robot.controller.observers.append(lambda _: angles.append(robot.emulation.joint_angles()))
    return lambda: np.abs(np.diff(angles, axis=0)).max() * 50


async def test_after_boot_it_says_that_the_servos_hold_and_writes_nothing(booted):
    assert (booted.status.state, booted.status.warnings) == (State.LIMP, (HOLDING,))
    assert 1 not in booted.wire.requests
    assert all(booted.servos.holding)


@pytest.mark.parametrize("request_name", ["sit", "shutdown"])
async def test_after_boot_it_is_lowered_slowly_when_asked(booted, request_name):
    top_speed = watch_speed(booted)
    getattr(booted.controller, request_name)()
    await booted.until(State.LIMP)
    await booted.run(20)
    assert booted.body.joint_angles() == pytest.approx(booted.description.pose("sit"), abs=0.006)
    assert not any(booted.servos.holding) and not booted.status.warnings
    assert top_speed() < 1.4


async def test_after_boot_it_stands_without_going_limp_first(booted):
    holding = []
    booted.controller.observers.append(lambda _: holding.append(all(booted.servos.holding)))
    await booted.walk()
    assert all(holding) and not booted.status.warnings


@pytest.mark.parametrize("off_centre", [None, 0.05])
async def test_asked_to_stand_during_boot_it_waits_until_its_goals_are_heard(robot, off_centre):
    if off_centre:  # So near that centring is too slow to see.
        for joint, centre in enumerate([0, np.pi / 4, -np.pi / 4] * 4):
            robot.emulation.hand.place(joint, centre + off_centre)
    robot.wire.boot()
    await robot.wait(0.1)
    top_speed = watch_speed(robot)
    await robot.stand()
    await robot.wait(0.5)
    assert top_speed() < 1.4 and not robot.status.warnings
    assert robot.body.joint_angles() == pytest.approx(robot.description.pose("stand"), abs=0.006)


async def test_asked_to_sit_during_boot_it_says_why_not(robot):
    robot.wire.boot()
    await robot.wait(1)
    with pytest.raises(Refused, match="still be centring"):
        robot.controller.sit()


@pytest.mark.parametrize("seconds", [0.04, 0.25, 2, 4.2])
async def test_shut_down_during_boot_it_waits_and_is_then_lowered_slowly(robot, seconds):
    robot.wire.boot()
    await robot.wait(seconds)
    top_speed = watch_speed(robot)
    robot.controller.shutdown()
    await robot.task
    assert robot.body.joint_angles() == pytest.approx(robot.description.pose("sit"), abs=0.006)
    assert not any(robot.servos.holding) and top_speed() < 1.4


async def test_an_empty_battery_switches_off_servos_that_it_never_switched_on(booted):
    booted.emulation.battery.rest_volts = 6.1
    assert await booted.seconds_until(lambda: booted.emulation.host.powered_off) < 3
    await booted.run()
    assert not any(booted.servos.holding)


async def test_sitting_a_limp_robot_writes_nothing(robot):
    await robot.wait(1)
    robot.controller.sit()
    robot.controller.shutdown()
    await robot.task
    assert 1 not in robot.wire.requests and robot.events == []


async def test_a_leg_outside_its_limits_is_led_in_slowly(robot):
    robot.emulation.hand.place(1, robot.description.upper[1] + 0.4)
    top_speed = watch_speed(robot)
    await robot.stand()
    assert top_speed() < 1.4
    assert robot.status.clamps == 0


async def test_a_stop_puts_all_four_feet_down(robot):
    await robot.walk(6)
    assert np.abs(robot.ticks[-1].written - robot.description.pose("stand")).max() > 0.25
    robot.controller.stop()
    await robot.wait(0.7)
    assert robot.body.joint_angles() == pytest.approx(robot.description.pose("stand"), abs=0.006)
    moves = robot.servos.moves_heard
    await robot.wait(1)
    assert robot.servos.moves_heard == moves and robot.status.state is State.STANDING


async def test_it_waits_for_the_proxy(robot):
    robot.wire.unplugged = True
    await robot.wait(2)
    with pytest.raises(Refused, match="is esp32-proxy running"):
        robot.controller.stand()
    robot.wire.unplugged = False
    await robot.wait(1)
    await robot.walk()
    assert robot.status.fault is None


async def test_the_pro_model_is_refused_by_name_and_gets_no_goal(robot):
    robot.wire.pro = True
    robot.wire.restart()
    await robot.wait(1)
    with pytest.raises(Refused, match="Mini Pupper 2 Pro"):
        robot.controller.stand()
    robot.controller.estop()
    await robot.run(5)
    assert 1 not in robot.wire.requests


async def test_a_jolt_in_every_tick_is_not_taken_for_a_steady_turn(robot):
    await robot.stand()
    level, (_, gravity) = robot.ticks[-1].attitude, robot.body.inertial()
    world = robot.emulation._world
    robot.body.inertial = lambda: (np.array([0, 0, np.cos(2 * np.pi * 50 * world.time)]), gravity)
    await robot.wait(3)
    assert robot.ticks[-1].attitude - level == pytest.approx(
        [0, 0, 0], abs=0.15
    )  # One sample a tick gives radians.


async def test_the_vendors_mounting_gives_the_bodys_axes(robot):
    await robot.stand()
    level = robot.ticks[-1].attitude
    robot.emulation.hand.tilt((0, -0.4, 0))
    await robot.wait(1.1)
    assert robot.ticks[-1].attitude - level == pytest.approx([0, -0.4, 0], abs=0.04)
    assert np.abs(level[:2]).max() < 0.1
