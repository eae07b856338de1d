import numpy as np
import pytest

from controller.release import release
from controller.safety import SafetyLayer
from hal.devices import DeviceError
from tests.controller.harness import ROBOT, Harness


@pytest.fixture
def robot(swinging_policy):
    return Harness(swinging_policy)


def abandon(robot, joints=None):
    """Leave it standing, as a killed controller would."""
    robot.devices.servos.move(robot.description.pose("stand"), 0, joints)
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


@pytest.mark.parametrize("board", ["pi5", "esp32"])
def test_on_the_other_boards_too_a_standing_robot_is_lowered_and_a_limp_one_left(swinging, board):
    robot = Harness(swinging(board), board=board)
    description = robot.description
    assert release(description, robot.devices, robot.clock) == "no servo is holding; nothing was moved"
    assert robot.servos.moves_heard == 0
    abandon(robot)
    report = release(description, robot.devices, robot.clock)
    assert report == f"lowered the robot and released {len(robot.names)} servos"
    assert robot.body.joint_angles() == pytest.approx(description.pose("sit"), abs=0.006)
    assert not any(robot.servos.holding)
    assert 1.5 < robot.clock.now() < 3.5


def test_a_mini_pupper_that_holds_with_no_load_is_switched_off_where_it_is(swinging):
    robot = Harness(swinging("esp32"))
    robot.body.joint_loads = lambda: np.zeros(12)
    abandon(robot)
    release(robot.description, robot.devices, robot.clock)
    robot.clock.sleep(0.01)
    robot.emulation.sync()
    assert not any(robot.servos.holding)
    assert robot.body.joint_angles() == pytest.approx(robot.description.pose("stand"), abs=0.006)


def test_the_safety_layer_keeps_a_linked_knee_within_its_own_limits(swinging):
    robot = Harness(swinging("esp32"))
    safety = SafetyLayer(robot.description, robot.devices.servos)
    safety.arm(np.tile([0, 0.8, 0.5], 4))
    # Each servo is within its own span, but the knee would bend the wrong way.
    assert safety.move(np.tile([0, 0.7, 0.7], 4), 0.02, 0.24) == pytest.approx(np.tile([0, 0.7, 0.48], 4))
    assert safety.clamps == 1


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_port_that_fails_half_way_is_ridden_out_or_reported(swinging, board, comes_back):
    robot = Harness(swinging(board), board=board)
    abandon(robot)
    sleep = robot.clock.sleep

    def sleep_and_pull_the_plug(seconds):
        sleep(seconds)
        robot.wire.unplugged = 1 < robot.clock.now() < (1.1 if comes_back else np.inf)

    robot.clock.sleep = sleep_and_pull_the_plug
    if comes_back:
        assert "and released" in release(robot.description, robot.devices, robot.clock)
        assert not any(robot.servos.holding)
    else:
        for cause in ("may still be holding", "servo port"):
            with pytest.raises(DeviceError, match=cause):
                release(robot.description, robot.devices, robot.clock)
