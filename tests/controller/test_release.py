import numpy as np
import pytest

from controller.release import release
from controller.safety import SafetyLayer
from tests.controller.harness import ROBOT, Harness


@pytest.fixture
def robot(swinging_policy):
    return Harness(swinging_policy)


def abandon(robot, joints=None):
    """Leave it standing, as a killed controller would."""
    robot.devices.servos.move(ROBOT.pose("stand"), 0, joints)
    robot.clock.sleep(0.1)
    robot.emulation.sync()


@pytest.mark.parametrize("loss", [0, 0.05])
def test_a_standing_robot_is_lowered_slowly_and_released(robot, loss):
    abandon(robot)
    robot.wire.loss = loss
    assert release(ROBOT, robot.devices, robot.clock) == "lowered the robot and released 18 servos"
    assert robot.body.joint_angles() == pytest.approx(ROBOT.pose("sit"), abs=0.003)
    assert not any(robot.servos.holding)
    assert 2 < robot.clock.now() < 3


def test_a_limp_robot_is_only_asked(robot):
    assert release(ROBOT, robot.devices, robot.clock) == "no servo is holding; nothing was moved"
    assert set(robot.servos.commands) == {32}


def test_a_silent_bus_gets_no_move(robot):
    robot.servos.dead.update(range(18))
    assert release(ROBOT, robot.devices, robot.clock) == "no servo answers; nothing was moved"
    assert set(robot.servos.commands) == {32}


def test_limp_servos_are_not_switched_on(robot):
    abandon(robot, [1, 2])
    release(ROBOT, robot.devices, robot.clock)
    assert [index for index, goal in enumerate(robot.servos.goals) if goal is not None] == [1, 2]


def test_a_blocked_leg_does_not_keep_it_waiting(robot):
    abandon(robot)
    robot.body.obstruct(1, upper=0.3)
    release(ROBOT, robot.devices, robot.clock)
    assert not any(robot.servos.holding)
    assert robot.clock.now() < 4


def test_the_safety_layer_refuses_nan_and_moves_while_limp(robot):
    safety = SafetyLayer(ROBOT, robot.devices.servos)
    with pytest.raises(RuntimeError, match="while limp"):
        safety.move(ROBOT.pose("sit"), 0.04, 0.3)
    safety.arm(ROBOT.pose("sit"))
    with pytest.raises(ValueError, match="not a number"):
        safety.move(np.full(18, np.nan), 0.04, 0.3)
    safety.move(ROBOT.pose("sit"), 0.04, 0.3)
    safety.release()
    safety.exchange([], np.inf)()
    robot.devices.close()
    assert robot.servos.commands == {31: 1}
