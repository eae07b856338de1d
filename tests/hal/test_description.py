"""The SpiderPi's description against the vendor's published figures, and against MuJoCo's URDF loader."""

import shutil

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hal import kinematics, rotations
from hal.description import ROBOTS_FOLDER, load_robot, read_robot
from hal.errors import SkitterError

ROBOT = load_robot("spiderpi")
FOLDER = ROBOTS_FOLDER / "spiderpi"
TICKS_PER_RAD = 238.732


def foot_tips(angles):
    points = kinematics.leg_points(ROBOT, angles)
    return points[:, 2] + (points[:, 3] - points[:, 2]) * 126.5 / 114.5


@pytest.mark.parametrize(
    ("pose", "left", "right", "reach", "height"),
    [
        ("straight", (500, 500, 688), (500, 500, 312), 246, 0),
        ("stand_low", (500, 312, 200), (500, 688, 800), 137, -67),
        ("stand", (500, 500, 312), (500, 500, 688), 120, -127),
        ("stand_high", (500, 688, 575), (500, 312, 425), 137, -174),
        # Published as 141, 20, by a program that then adds 5 ticks of knee bend: 1 mm in and 3 mm down.
        ("sit", (500, 66, 145), (500, 933, 854), 140, 17),
    ],
)
def test_poses_give_the_vendors_ticks_and_foot_positions(pose, left, right, reach, height):
    angles = ROBOT.pose(pose)
    np.testing.assert_allclose(500 + ROBOT.signs * angles * TICKS_PER_RAD, left * 3 + right * 3, atol=1.01)
    from_hips = 1000 * (foot_tips(angles) - [leg[0].origin for leg in ROBOT.legs])
    np.testing.assert_allclose(np.hypot(*from_hips[:, :2].T), reach, atol=1.5)
    np.testing.assert_allclose(from_hips[:, 2], height, atol=1)


def test_servo_ids_run_from_the_left_rear_to_the_right_front():
    legs = ["left_rear", "left_middle", "left_front", "right_rear", "right_middle", "right_front"]
    by_id = [name for _, name in sorted(zip(ROBOT.servo_ids, ROBOT.joint_names, strict=True))]
    assert by_id == [f"{leg}_{part}" for leg in legs for part in ("coxa", "femur", "tibia")]
    assert sorted(ROBOT.servo_ids) == list(range(1, 19))


def test_each_leg_is_where_its_name_says():
    for leg, (x, y, _) in zip(ROBOT.legs, foot_tips(ROBOT.pose("stand")), strict=True):
        side, place, _ = leg[0].joint.split("_")
        assert (np.sign(y), np.sign(round(x, 3))) == (
            {"left": 1, "right": -1}[side],
            {"front": 1, "middle": 0, "rear": -1}[place],
        )


def test_positive_is_rearward_and_rising_coxa_ticks_turn_anticlockwise():
    stand, coxas = ROBOT.pose("stand"), np.tile([0.1, 0, 0], 6)
    before = foot_tips(stand)
    assert (foot_tips(stand + coxas)[:, 0] < before[:, 0]).all()
    assert (np.cross(before, foot_tips(stand + coxas * ROBOT.signs))[:, 2] > 0).all()


def test_legs_cannot_meet_within_the_limits():
    share = np.random.default_rng(0).random((4000, 18))
    share[:, ::3], share[:1000] = share[:, ::3].round(), share[:1000].round()
    assert kinematics.leg_clearance(ROBOT, ROBOT.lower + share * (ROBOT.upper - ROBOT.lower)).min() > 0.02


def test_clearance_by_hand():
    angles = np.tile([0, 0, -np.pi / 4], 6)
    assert kinematics.leg_clearance(ROBOT, angles) == pytest.approx(0.117 - 2 * 0.015)  # The two front hips.
    angles[0] = np.pi / 4  # The left front leg points straight out, and the middle one is swung across it.
    angles[3] = -0.9
    assert kinematics.leg_clearance(ROBOT, angles) == pytest.approx(-0.024, abs=0.004)


def test_our_reading_of_the_urdf_agrees_with_mujocos():
    model = mujoco.MjModel.from_xml_path(str(FOLDER / "spiderpi.urdf"))
    data = mujoco.MjData(model)
    data.qpos = angles = np.random.default_rng(0).uniform(ROBOT.lower, ROBOT.upper)
    mujoco.mj_kinematics(model, data)
    points = kinematics.leg_points(ROBOT, angles)
    np.testing.assert_allclose(points[:, :3].reshape(-1, 3), data.xanchor, atol=1e-6)
    np.testing.assert_allclose(
        points[:, 3], data.geom_xpos[model.geom_type == int(mujoco.mjtGeom.mjGEOM_SPHERE)], atol=1e-6
    )
    for link in ROBOT.links:
        body = model.body(f"{link.joint}_link")
        axes = rotations.from_quaternion(body.iquat)
        np.testing.assert_allclose(link.inertia.tensor, axes * body.inertia @ axes.T, atol=1e-9)


def test_rotations_agree_with_scipy():
    for turned in [*Rotation.random(20, 0), Rotation.from_rotvec((0, np.pi, 0))]:
        matrix = turned.as_matrix()
        np.testing.assert_allclose(rotations.from_euler(*turned.as_euler("xyz")), matrix, atol=1e-9)
        np.testing.assert_allclose(
            rotations.from_quaternion(rotations.to_quaternion(matrix)), matrix, atol=1e-9
        )


def edited(tmp_path, file, old, new):
    folder = shutil.copytree(FOLDER, tmp_path / "my röbot")
    content = (folder / file).read_bytes()
    assert old in content
    (folder / file).write_bytes(content.replace(old, new) if old else new + content)
    return folder / "robot.toml"


@pytest.mark.parametrize("file", ["robot.toml", "spiderpi.urdf"])
@pytest.mark.parametrize("change", [(b"\n", b"\r\n"), (b"", b"\xef\xbb\xbf")])
def test_windows_files_read_like_clean_ones(tmp_path, file, change):
    robot = read_robot(edited(tmp_path, file, *change))
    assert robot.settings == ROBOT.settings
    assert np.array_equal(robot.upper, ROBOT.upper)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("robot.toml", b"backlash", b"backlsh", "servo: unknown key 'backlsh'; did you mean 'backlash'"),
        ("robot.toml", b"servo = 7,", b"servo = 8,", "share a servo id"),
        ("robot.toml", b"left_front_coxa", b"left_front_hip", "'left_front_coxa' must be both here and in"),
        ("robot.toml", b"sit = [0.0,", b"sit = [1.0,", "poses.sit: outside the joint limits"),
        ("spiderpi.urdf", b'"revolute"', b'"prismatic"', "not a chain of three revolute joints"),
        ("spiderpi.urdf", b' effort="1.961"', b"", "joint 'left_front_coxa': limit effort needs 1 number"),
        ("spiderpi.urdf", b"</robot>", b"", "no element found"),
    ],
)
def test_a_bad_description_names_its_cause(tmp_path, file, old, new, cause):
    with pytest.raises(SkitterError, match=cause):
        read_robot(edited(tmp_path, file, old, new))
