import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from controller.config import Config
from hal import kinematics
from hal.description import Payload, load_robot
from hal.errors import SkitterError
from hal.settings import override
from policies.metadata import Command
from policies.policy import Policy, load_policy
from sim_training.gaits.feet import alternate_legs
from sim_training.gaits.stepping import SteppingGait
from sim_training.run import Budget, Run
from sim_training.tasks.walk import WALK, walk_task
from tests.urdf_files import dog, imported
from tools.evaluation.courses import find_course
from tools.evaluation.measures import measure
from tools.evaluation.trial import Conditions, run_trial
from tools.importing.writing import toml_text, urdf_text
from tools.run import named_robot, run_controller
from tools.simulation import PhysicsBody

PUPPER = load_robot("minipupper2")
SMALL = ["env.robots=16", "env.payload.mass=0.3", "env.payload.position=[0.05, 0, 0.04]"]


def write_dog(folder, **supplied):
    folder.mkdir()
    robot, _ = imported(folder, dog(), **supplied)
    (folder / "robot.toml").write_text(toml_text(robot))
    (folder / "robot.urdf").write_text(urdf_text(robot))
    return str(folder)


def feet_paths(gait, command, ticks, action=None):
    """Where the description's own kinematics put the feet: (ticks, legs, 3)."""
    state, paths = torch.zeros(1, gait.state_size), []
    sensors = {"attitude": torch.zeros(1, 3), "gyro": torch.zeros(1, 3), "command": torch.tensor([command])}
    for _ in range(ticks):
        given = torch.zeros(1, gait.action_size) if action is None else action
        targets, state = gait.act(given, gait.observe(sensors, state), state)
        paths.append(kinematics.leg_points(gait.robot, targets[0].numpy().astype(float))[:, 3])
    return np.array(paths)


def walked(policy, command, course="flat", seconds=3, engine="mujoco"):
    conditions = Conditions(replace(find_course(course), seconds=seconds), command, engine)
    return measure(run_trial(policy, conditions, 0, 0), policy, command)


@pytest.mark.parametrize("name", ["minipupper2", "spiderpi"])
def test_feet_on_the_ground_move_against_the_command(name):
    robot = load_robot(name)
    gait = SteppingGait(robot, walk_task(robot).gait, Payload())
    paths = feet_paths(gait, [0.1, 0.04, 0.3], 100)[50:]
    rest = kinematics.leg_points(robot, gait.start_pose.numpy())[:, 3]
    down = np.abs(paths[..., 2] - rest[:, 2]) < 0.001
    speeds = np.diff(paths, axis=0) * gait.rate_hz
    for leg, (x, y, _) in enumerate(rest):
        in_stance = np.median(speeds[down[1:, leg] & down[:-1, leg], leg], axis=0)
        assert in_stance[:2] == pytest.approx([0.3 * y - 0.1, -0.3 * x - 0.04], abs=0.01)


def test_four_legs_trot_and_six_make_tripods():
    spider = load_robot("spiderpi")
    four, six = (alternate_legs(kinematics.leg_points(r, r.pose("stand"))[:, 3]) for r in (PUPPER, spider))
    assert four[0] == four[3] != four[1] == four[2]
    assert six[0] == six[2] == six[4] != six[1] == six[3] == six[5]


def test_at_zero_command_no_action_moves_a_foot():
    gait = SteppingGait(PUPPER, WALK.gait, Payload())
    assert np.ptp(feet_paths(gait, [0.0, 0, 0], 20, torch.ones(1, gait.action_size)), axis=0).max() == 0


def test_a_mirrored_action_half_a_cycle_later_mirrors_the_feet_whatever_the_axes(tmp_path):
    robot = load_robot(write_dog(tmp_path / "rex"))
    gait = SteppingGait(robot, override(walk_task(robot).gait, ["period=0.4"]), Payload())
    action = torch.linspace(0, 1, gait.action_size)[None]
    one = feet_paths(gait, [0.2, 0.1, 0.4], 120, action)[100:110]
    other = feet_paths(gait, [0.2, -0.1, -0.4], 120, gait.mirrors()[1].reflect(action))[110:]
    assert one == pytest.approx(other[:, [1, 0, 3, 2]] * (1, -1, 1), abs=5e-4)


def test_a_payload_moves_the_centre_of_mass_and_the_feet_follow():
    payload, trunk = Payload(mass=0.1, position=(-0.05, 0, 0)), PUPPER.trunk.inertia
    loaded = PUPPER.carrying(payload).trunk.inertia
    assert loaded.centre == pytest.approx([-0.005 / (trunk.mass + 0.1), 0, 0])
    added = 0.05**2 * 0.1 * trunk.mass / (trunk.mass + 0.1)
    assert np.diag(loaded.tensor - trunk.tensor) == pytest.approx([0, added, added])
    bare, laden = (
        feet_paths(SteppingGait(PUPPER, WALK.gait, p), [0.0, 0, 0], 1) for p in (Payload(), payload)
    )
    assert (laden - bare)[0, :, 0] == pytest.approx(-0.1 * 0.05 / 0.565, abs=0.001)
    with pytest.raises(SkitterError, match="in metres"):
        PUPPER.carrying(Payload(mass=0.1, position=(50, 0, 0)))


def test_an_own_robots_run_and_policy_need_no_other_file(tmp_path):
    folder = write_dog(tmp_path / "rex")
    run = Run(tmp_path / "run", "walk", assignments=SMALL, robot=folder)
    list(run.train(Budget(steps=1)))
    with pytest.raises(SkitterError, match=r"holds another run \(settings.robot was 'rex \w{8}', not 'rex"):
        Run(tmp_path / "run", "walk", robot=write_dog(tmp_path / "stronger", torque=(4,)))
    assert Run(tmp_path / "run", "walk", robot=folder).steps == run.steps
    shutil.rmtree(folder)

    (path,) = Run(tmp_path / "run", "walk").export()
    policy = Policy(path)
    assert policy.robot.mass == pytest.approx(2.84) and policy.metadata.payload.mass == 0.3
    result = walked(policy, Command(0.2))
    assert result.fall is None and result.velocity[0] > 0.1 and not result.clamps
    with pytest.raises(SkitterError, match="no drivers for rex"):
        run_controller(Config(policy=str(path)), "hardware", None, False, named_robot(None, str(path), False))
    with pytest.raises(SkitterError, match="made for the robot 'rex'"):
        Policy(path, PUPPER)


def test_a_light_robot_that_lies_limp_in_pybullet_comes_to_rest_and_can_still_rise():
    world_seed = int(np.random.SeedSequence([1, 0]).generate_state(2)[0])  # One in which it trembled.
    with closing(PhysicsBody(PUPPER, "pybullet", "rough", world_seed)) as body:
        body.engine.step(400)
        body.step()
        lying = body.table.position[0, 2].item()
        assert not body.table.spin.any() and not body.table.airborne[0]
        body.engine.move(PUPPER.pose("stand"), 0.0, 0.8)
        body.engine.step(200)
        assert body.table.position[0, 2] > lying + 0.04


def test_other_tasks_refuse_a_robot(tmp_path):
    with pytest.raises(SkitterError, match="walk takes any robot"):
        Run(tmp_path, "joists", robot="minipupper2")


def test_the_mini_puppers_default_steers_stands_still_and_crosses_rough_ground():
    policy = load_policy(PUPPER.settings.default_policy, PUPPER)
    assert policy.name == "walk"
    command = Command(0.15, 0.06, -0.4)
    assert walked(policy, command, seconds=4).velocity == pytest.approx(command, abs=0.06)
    assert walked(policy, Command(), seconds=2).distance < 0.003
    result = walked(policy, policy.top_command, "rough", seconds=4)
    assert result.fall is None and result.distance > 0.6 and not result.leg_contact
