import numpy as np
import pytest

from controller.motions import Hold, Ramp
from hal.description import load_robot


@pytest.mark.parametrize(("error", "gives"), [(0.06, 0), (0.1, 3), (0.25, 10)])
def test_a_held_joint_gives_way_a_few_times_unless_it_is_overpowered(error, gives):
    hold, target = Hold(np.zeros(1)), 0.0
    for _ in range(10):
        hold.step(0.3)
        hold.observe(0, target + error)
        if (sent := hold.step(0.0)) is not None:
            target = sent[0]
    assert target == pytest.approx(gives * (error - 0.04))


@pytest.mark.parametrize(("lag", "backs_off"), [(0.25, False), (0.35, True)])
def test_a_joint_that_creeps_far_behind_a_ramp_is_given_a_rest(lag, backs_off):
    robot = load_robot("spiderpi")
    ramp = Ramp(robot, robot.pose("stand"))
    before = ramp.step(0.5)[1]
    ramp.observe(1, before - lag)
    assert (ramp.step(0.04)[1] < before) == backs_off


@pytest.mark.parametrize(("lag", "creep", "gives"), [(0.1, 0, True), (0.05, 0, False), (0.1, 0.3, False)])
def test_a_joint_that_strains_through_a_ramp_and_gains_nothing_gives_way(lag, creep, gives):
    robot = load_robot("spiderpi")
    start, goal = np.zeros(18), np.zeros(18)
    goal[1], goal[4] = 2 * creep, 1.8  # The second femur makes the ramp last two seconds.
    ramp, targets = Ramp(robot, start, goal), []
    for _ in range(30):
        targets.append(ramp.step(0.04)[1])
        ramp.observe(1, targets[-1] - lag)
    assert (np.diff(targets[:14]) >= 0).all()
    assert (np.diff(targets) < 0).any() == gives
