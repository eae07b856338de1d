"""Loading, verifying and stepping policy files."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from hal.description import load_robot
from policies.names import SHIPPED_FOLDER
from policies.policy import Policy, PolicyError, load_policy
from tests.policy_files import write_policy

ROBOT = load_robot("spiderpi")
SHIPPED = sorted(SHIPPED_FOLDER.glob("*/*.onnx"))


def refusal(path, robot=ROBOT):
    with pytest.raises(PolicyError) as caught:
        load_policy(path, robot)
    message = str(caught.value)
    assert "\n" not in message
    assert message.startswith(str(path))
    return message


def test_it_steps_as_its_graph_says_and_carries_its_state(tmp_path):
    policy = Policy(write_policy(tmp_path / "p.onnx", inputs=("gyro",), swing=0.2, gain=0.1))
    targets, state = policy.step({"gyro": (1, 0, 0.5), "accel": (9, 9, 9)}, np.array([2.0]))
    np.testing.assert_allclose(targets, ROBOT.pose("stand") + 0.2 * np.sin(0.6) + 0.15, atol=1e-6)
    assert (policy.initial_state().tolist(), state.tolist()) == ([0], [3])


def test_joints_are_matched_by_name_and_not_by_position(tmp_path):
    pose = np.linspace(-0.3, 0.3, 18)
    names, shifted = np.roll(ROBOT.joint_names, 4).tolist(), np.roll(pose, 4).tolist()
    policy = Policy(write_policy(tmp_path / "p.onnx", joint_names=names, start_pose=shifted))
    np.testing.assert_allclose(policy.start_pose, pose)
    np.testing.assert_allclose(
        policy.step({"attitude": (0, 0, 0)}, policy.initial_state())[0], pose, atol=1e-6
    )


def test_a_missing_file_a_folder_a_pipe_and_a_huge_file_are_named(tmp_path):
    os.mkfifo(tmp_path / "pipe.onnx")
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(10**9)
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "not a regular file" in refusal(tmp_path)
    assert "not a regular file" in refusal(tmp_path / "pipe.onnx")
    assert "larger than 64 MB" in refusal(tmp_path / "huge.onnx")
    assert "the shipped policies are" in refusal("jiosts")


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole, path = (SHIPPED_FOLDER / "spiderpi/joists.onnx").read_bytes(), tmp_path / "cut.onnx"
    model = onnx.load_from_string(whole)
    model.ClearField("metadata_props")
    for length in [*np.linspace(1, len(whole) - 1, 25, dtype=int), model.ByteSize()]:
        path.write_bytes(whole[:length])
        assert "truncated" in refusal(path)
    path.write_bytes(b"")
    assert "empty" in refusal(path)


def test_damage_that_garbles_the_runtimes_own_message_prints_nothing(tmp_path, capsys):
    path = write_policy(tmp_path / "p.onnx", inputs=("gyro",))
    path.write_bytes(path.read_bytes().replace(b"gyro", b"gy\xffo", 1))
    assert "damaged" in refusal(path)
    assert capsys.readouterr() == ("", "")


def test_the_runtime_keeps_no_device_id_or_telemetry(tmp_path):
    """The first check stops the child before it loads a runtime that would report on it."""
    code = (
        "import os, sys, policies\n"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1' and 'onnxruntime' not in sys.modules\n"
        "import skitter; skitter.load_policy('tripod')"
    )
    subprocess.run(
        [sys.executable, "-c", code], env={"HOME": tmp_path}, cwd=SHIPPED_FOLDER.parent, check=True
    )
    assert not list(tmp_path.iterdir())


def test_changed_weights_fail_the_check_pairs(tmp_path):
    model = onnx.load(SHIPPED_FOLDER / "spiderpi/joists.onnx")
    largest = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = (np.frombuffer(largest.raw_data, np.float32) * 1.05).tobytes()
    onnx.save(model, tmp_path / "p.onnx")
    assert "check pair 1 fails: joint_targets is off by" in refusal(tmp_path / "p.onnx")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"robot": "minipupper2"}, "made for the robot 'minipupper2', not for spiderpi"),
        ({"format": 2}, "policy format 2"),
        ({"joint_names": ["hip", *ROBOT.joint_names[1:]]}, "joint names are not spiderpi's"),
        ({"rate_hz": 0}, "rate_hz"),
        ({"start_pose": [0] * 17 + [3]}, "beyond the limit of right_rear_tibia"),
        ({"command_limits": {"vx": [1, 0]}}, "lower end first"),
        ({"checks": []}, "checks"),
        ({"checks": [{"inputs": {}, "outputs": {}}]}, "check pair 1 cannot run"),
        ({"nan_after": 0}, "check pair 1 fails"),
    ],
)
def test_a_broken_contract_is_refused_with_its_cause(tmp_path, metadata, cause):
    assert cause in refusal(write_policy(tmp_path / "p.onnx", **metadata))


def test_an_input_that_no_sensor_gives_is_refused(tmp_path):
    path = write_policy(tmp_path / "p.onnx", inputs=("gyro",))
    path.write_bytes(path.read_bytes().replace(b"gyro", b"odom"))
    assert "unknown input 'odom'" in refusal(path)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_shipped_policy_loads_by_name_and_keeps_to_the_limits_whatever_it_reads(path):
    robot, rng = load_robot(path.parent.name), np.random.default_rng(0)
    policy = load_policy(path.stem, robot)
    assert policy.metadata.training["commit"].isalnum(), "trained from a clean checkout"
    assert json.loads(onnx.load(path).metadata_props[0].value)["format"] == 1
    last, state = policy.start_pose, policy.initial_state()
    for _ in range(200):
        sensors = {
            name: rng.normal(0, 2, len(values)) for name, values in policy.metadata.checks[0].inputs.items()
        }
        targets, state = policy.step(sensors, state)
        assert np.abs(targets - last).max() <= robot.max_step(policy.rate_hz) + 1e-5
        assert (robot.lower - 1e-5 <= targets).all()
        assert (targets <= robot.upper + 1e-5).all()
        last = targets


def test_a_step_leaves_earlier_results_alone_and_refuses_a_vector_of_the_wrong_size():
    policy, sensors = load_policy("tripod"), {"attitude": (0, 0, 0), "command": (0.1, 0, 0)}
    targets, state = policy.step(sensors, policy.initial_state())
    before = np.concatenate([targets, state])
    assert (policy.step(sensors, state)[1] != state).any()
    assert (np.concatenate([targets, state]) == before).all()
    with pytest.raises(PolicyError, match="command takes 3 values"):
        policy.step(sensors | {"command": (0.1,)}, state)


def test_another_robots_shipped_policy_is_refused_with_that_robots_name():
    message = refusal("attic", load_robot("minipupper2"))
    assert "made for the robot 'spiderpi'" in message and "trot" in message


def test_a_training_runs_policy_takes_its_folders_name(tmp_path, monkeypatch):
    (folder := tmp_path / "slow v1.2").mkdir()
    monkeypatch.chdir(folder)
    write_policy(folder / "policy.onnx")
    assert load_policy("policy.onnx").name == load_policy(folder / "policy.onnx").name == "slow v1.2"
    assert load_policy(write_policy(folder / "teacher.onnx")).name == "teacher"


def test_a_runs_folder_or_a_missing_sensor_is_refused_with_the_fix(tmp_path):
    file = write_policy(tmp_path / "policy.onnx")
    assert refusal(tmp_path).endswith(f"name its file, {file}")
    policy = load_policy("tripod", "spiderpi")
    with pytest.raises(PolicyError, match="reads attitude, command, and was not given 'attitude'"):
        policy.step({"command": (0, 0, 0)}, policy.initial_state())
