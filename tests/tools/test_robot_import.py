import os
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh
from typer.testing import CliRunner

from hal import kinematics
from hal.description import load_robot
from hal.errors import SkitterError
from sim_training.physics.quiet_pybullet import pybullet
from tests.urdf_files import LEGS, dog, imported
from tools.cli import app
from tools.importing.importer import import_robot
from tools.importing.request import Findings, Supplied
from tools.importing.stand_test import stand_test
from tools.importing.writing import urdf_text

MESH = '<collision><geometry><mesh filename="package://rex_description/meshes/shin.stl"{}/></geometry></collision>'


def run_import(*arguments):
    return CliRunner().invoke(app, ["robot", "import", *map(str, arguments)])


def feet_in(robot, pose):
    return kinematics.leg_points(robot, robot.pose(pose))[:, 3]


@pytest.mark.parametrize("source", ["dog", "a1"])
def test_the_written_robot_moves_and_weighs_as_pybullet_finds_the_original_to(tmp_path, source):
    path, feet = tmp_path / "mon chien é.urdf", [f"{leg}_ankle" for leg in LEGS]
    path.write_text(dog(), encoding="utf-8-sig", newline="\r\n")
    if source == "a1":
        path = Path(pybullet_data.getDataPath(), "a1/a1.urdf")
        feet = [f"{leg}_toe_fixed" for leg in ("FR", "FL", "RR", "RL")]
    result = run_import(path, "--out", tmp_path / "my robot")
    assert result.output.count("it passed") == 2 and f"--robot '{tmp_path}/my robot'" in result.output
    robot = load_robot(str(tmp_path / "my robot"))

    world = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    body = pybullet.loadURDF(str(path), **world)
    count = pybullet.getNumJoints(body, **world)
    index = {pybullet.getJointInfo(body, i, **world)[1].decode(): i for i in range(count)}
    angles = np.random.default_rng(0).uniform(robot.lower, robot.upper)
    for name, angle in zip(robot.joint_names, angles, strict=True):
        pybullet.resetJointState(body, index[name], angle, **world)
    states = pybullet.getLinkStates(body, range(count), computeForwardKinematics=True, **world)
    masses = [pybullet.getDynamicsInfo(body, i, **world)[0] for i in range(-1, count)]
    masses[0] *= source != "dog"  # PyBullet gives a dummy root 1 kg.
    centres = [pybullet.getBasePositionAndOrientation(body, **world)[0], *(state[0] for state in states)]
    pybullet.disconnect(**world)

    shift = states[index[robot.joint_names[0]]][4] - robot.links[0].origin
    ours = kinematics.leg_points(robot, angles)[:, 3] + shift
    assert ours == pytest.approx(np.array([states[index[name]][4] for name in feet]), abs=1e-5)
    assert robot.mass == pytest.approx(sum(masses), rel=1e-5)
    centre = kinematics.centre_of_mass(robot, angles) + shift
    assert centre == pytest.approx(np.average(centres, axis=0, weights=masses), abs=1e-5)


def test_legs_with_opposite_axes_get_opposite_angles_and_the_head_is_held(tmp_path):
    robot, findings = imported(tmp_path, dog())
    left, right = robot.pose("stand").reshape(4, 3)[:2]
    assert right == pytest.approx(left * (1, -1, -1), abs=0.002) and abs(left[2]) > 1
    assert feet_in(robot, "stand")[:, 2] == pytest.approx(-0.152, abs=0.001)
    assert feet_in(robot, "sit")[:, 2].min() > -0.07
    assert findings.notes == [
        "Not legs' joints, so held at zero: pan, nod. --lock JOINT=ANGLE holds one elsewhere."
    ]


def test_a_mesh_gives_the_foot_and_without_it_the_user_is_told_what_to_give(tmp_path):
    text = dog(foot=None, shin=MESH.format(' scale="0.001 0.001 0.001"'))
    robot, findings = imported(tmp_path, text)
    assert robot is None and "shin.stl" in findings.notes[1] and findings.needs[0].endswith("--foot 0,0,-0.1")
    robot, _ = imported(tmp_path, text, foot=(0.01, 0, -0.12))
    assert [leg[2].end for leg in robot.legs[:2]] == pytest.approx(
        np.array([(0, 0.01, -0.12), (0, -0.01, -0.12)]), abs=1e-6
    )

    (meshes := tmp_path / "rex_description/meshes").mkdir(parents=True)
    trimesh.creation.box(bounds=[(-8, -8, -130), (8, 8, 0)]).export(meshes / "shin.stl")
    (elsewhere := tmp_path / "other").mkdir()
    for robot, findings in (imported(tmp_path, text), imported(elsewhere, text, meshes=meshes)):
        assert robot.links[2].radius == pytest.approx(0.008) and len(findings.notes) == 1
        assert robot.links[2].end == pytest.approx([0, 0, -0.122], abs=1e-6)
    robot, findings = imported(tmp_path, dog(foot=None, shin=MESH.format("")))
    assert robot is None and "millimetres need scale" in findings.notes[1]


def test_all_placeholders_are_reported_at_once_and_can_be_supplied(tmp_path):
    text = dog(knee="continuous").replace('effort="3" velocity="8"', 'effort="1000" velocity="0"')
    robot, findings = imported(tmp_path, text)
    assert robot is None and len(findings.needs) == 2
    assert "effort is 1000 N m" in findings.needs[0] and "--speed" in findings.needs[1]
    robot, findings = imported(tmp_path, text, torque=(2, 3, 4), speed=(7,), mass=3.5)
    assert [(link.stall_torque, link.top_speed) for link in robot.legs[3]] == [(2, 7), (3, 7), (4, 7)]
    assert robot.mass == pytest.approx(3.5) and "no real angle limits: fl_knee" in findings.notes[1]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('"0.006"', '"6"', "too large"),
        ('ixx="0.006"', 'ixx="-0.006"', "a negative moment"),
        ('izz="0.006"', 'izz="0.02"', "exceeds the sum"),
        ('"0.006"', '"0"', "next to zero"),
    ],
)
def test_an_impossible_inertia_gives_way_to_that_of_the_shape(tmp_path, old, new, fault):
    robot, findings = imported(tmp_path, dog().replace(old, new))
    assert fault in findings.notes[1] and "body" in findings.notes[1]
    # The box's, the head's and the neck's own, and those two at 0.15 m from the rest.
    by_hand = 1.2 * (0.3**2 + 0.1**2) / 12 + 2e-4 + 0.15**2 * 1.2 * 0.2 / 1.4
    assert robot.trunk.inertia.tensor[2, 2] == pytest.approx(by_hand, rel=0.01)


def test_a_blank_first_line_and_a_namespace_change_nothing(tmp_path):
    untidy = "\n" + dog().replace("<robot ", '<robot xmlns="http://www.ros.org" ')
    assert urdf_text(imported(tmp_path, untidy)[0]) == urdf_text(imported(tmp_path, dog())[0])


def test_a_robot_that_was_drawn_with_y_up_is_noticed(tmp_path):
    text = dog(root_rpy="-1.5707963 0 0")
    assert imported(tmp_path, text)[1].needs[0].endswith("--up +y --forward +x")
    upright = feet_in(imported(tmp_path, dog())[0], "stand")
    assert feet_in(imported(tmp_path, text, up="+y")[0], "stand") == pytest.approx(upright, abs=1e-3)


def test_a_fourth_joint_can_be_locked_as_the_refusal_says(tmp_path):
    with pytest.raises(SkitterError, match=r"4 joints.* --lock fl_ankle --lock fr_ankle"):
        imported(tmp_path, dog(toe="1 0 0"))
    robot, _ = imported(tmp_path, dog(toe="1 0 0"), locks={f"{leg}_ankle": 0 for leg in LEGS})
    assert robot.links[2].end == pytest.approx([0, 0, -0.1])


@pytest.mark.parametrize(
    ("text", "supplied", "reason"),
    [
        (dog(), {"locks": {f"{leg}_roll": 0 for leg in LEGS}}, "two joints"),
        (
            dog(),
            {"locks": {f"r{side}_{name}": 0 for side in "lr" for name in ("roll", "pitch")}},
            "found 2 legs",
        ),
        (dog(), {"locks": {"tail": 0}}, "does not have: tail"),
        (dog(knee="prismatic"), {}, "fl_knee is prismatic"),
        (dog().replace('"0 0 -0.1"', '"0 0 -100"'), {}, "must be in metres"),
        (dog().replace('"0 0 -0.1"', '"0 0 ${-thigh}"'), {}, "xacro"),
        (dog().replace("</robot>", "<xacro:leg/></robot>"), {}, "xacro"),
        (dog().replace('<child link="head"', '<child link="neck"'), {}, "closed loop"),
        (dog().replace('"0 0 0.2"', '"0,0,0.2"'), {}, "'mount': origin xyz needs 3"),
        (dog().replace('"-2.6" upper="2.6"', '"-0.1" upper="0.1"'), {}, "no pose to stand"),
        (dog()[:900], {}, "not well-formed"),
        ("<mujoco/>", {}, "not a URDF"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_modelled_is_refused_with_the_reason(tmp_path, text, supplied, reason):
    with pytest.raises(SkitterError, match=reason):
        imported(tmp_path, text, **supplied)


def test_a_weak_robot_fails_its_stand_test_and_no_edit_is_overwritten(tmp_path):
    (path := tmp_path / "robot.urdf").write_text(dog())
    result = run_import(path, "--out", tmp_path / "rex", "--torque", "0.25")
    assert "does not stand" in str(result.exception) and "stalls at 0.25" in str(result.exception)
    before = (tmp_path / "rex/robot.toml").read_text()
    assert "--force" in str(run_import(path, "--out", tmp_path / "rex").exception)
    assert "being imported" in str(run_import(path, "--out", tmp_path, "--force").exception)
    assert (tmp_path / "rex/robot.toml").read_text() == before and path.read_text() == dog()


@pytest.mark.skipif("SKITTER_TEST_DATA" not in os.environ, reason="needs the published URDFs")
@pytest.mark.parametrize(
    ("name", "legs", "supplied"),
    [
        ("spotmicro", 4, {"torque": (3.4,), "speed": (6.5,)}),
        ("mini_pupper_2", 4, {"torque": (0.226,), "speed": (10.5,)}),
        ("phantomx", 6, {"foot": (0, 0.16, 0.029)}),
    ],
)
def test_published_robots_ask_for_just_what_they_lack_and_then_stand(name, legs, supplied):
    path = Path(os.environ["SKITTER_TEST_DATA"], "urdf", f"{name}.urdf")
    assert import_robot(path, Supplied(), findings := Findings()) is None
    assert all(f"--{option}" in need for option, need in zip(supplied, findings.needs, strict=True))
    robot = import_robot(path, Supplied(**supplied), Findings())
    assert len(robot.legs) == legs and stand_test(robot, "mujoco").passed


def test_a_mesh_over_the_limit_is_left_out_unread(tmp_path):
    with (tmp_path / "shin.stl").open("wb") as mesh:
        mesh.truncate(50_000_001)
    robot, findings = imported(tmp_path, dog(shin=MESH.format("")))
    assert robot and any("shin.stl. They are over the limit of 50 MB" in note for note in findings.notes)
