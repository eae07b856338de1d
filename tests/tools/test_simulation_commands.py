"""`train`, `evaluate`, `demo`, `bench physics` and `reproduce`, as a user runs them."""

import json
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from policies.names import SHIPPED_FOLDER
from policies.policy import Policy
from tests.policy_files import write_policy

SKITTER = [sys.executable, "-m", "tools"]


def skitter(*arguments, succeeds=True):
    done = subprocess.run([*SKITTER, *map(str, arguments)], capture_output=True, text=True, timeout=900)
    assert (done.returncode == 0) == succeeds, done.stderr
    return done.stdout if succeeds else done.stderr


def test_evaluate_prints_one_json_object():
    card = json.loads(
        skitter("evaluate", "joists", "--course", "joists-2x4", "--trials", 1, "--angle", 10, "--json")
    )
    assert card.keys() >= {"worst", "first_s", "distance", "velocity", "tilt", "airborne"}
    assert (card["engine"], card["falls"], card["simulated"]) == ("pybullet", 0, True)
    assert card["joists"] >= 9
    assert 0.2 < card["load"] < 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.onnx"], "No such file"),
        (["{cut}"], "truncated"),
        (["{foreign}"], "made for the robot 'spot'"),
        (["tripod", "--command", "fast"], "three numbers"),
        (["tripod", "--command", "nan,0,0"], "nan"),
        (["joists", "--command", "0.45,0,0.3"], "joists"),
        (["tripod", "--board", "pi3"], "pi4"),
        (["tripod", "--payload", "200"], "in kg"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, cause):
    (tmp_path / "cut.onnx").write_bytes((SHIPPED_FOLDER / "spiderpi/joists.onnx").read_bytes()[:5000])
    files = {"cut": tmp_path / "cut.onnx", "foreign": write_policy(tmp_path / "other.onnx", robot="spot")}
    error = skitter(
        "evaluate", *(word.format(**files) for word in arguments), "--course", "flat", succeeds=False
    )
    assert len(error.splitlines()) == 1
    assert cause in error


def test_training_survives_ctrl_c_resumes_and_ends_with_a_policy_and_its_scorecard(tmp_path):
    train = ["train", "joists", "--out", str(tmp_path), "--set", "env.robots=16"]
    with subprocess.Popen([*SKITTER, *train], stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        error = process.communicate(timeout=300)[1]
    assert process.returncode == 130
    stopped_at = int(error.partition("Stopped at step ")[2].partition(", and saved")[0].replace(",", ""))

    output = skitter(*train, "--steps", stopped_at + 1, "--trials", 1)
    assert Policy(tmp_path / "policy.onnx").metadata.training["steps"] == stopped_at + 16 * 12
    assert "Joists crossed" in output


def test_the_demo_prints_a_scorecard_and_writes_an_animation(tmp_path):
    assert "simulated in pybullet" in skitter("demo", "--trials", 1, "--out", tmp_path / "walk.gif")
    with Image.open(tmp_path / "walk.gif") as animation:
        assert animation.n_frames > 100


@pytest.mark.parametrize("robot", ["spiderpi", "minipupper2"])
def test_bench_physics_times_all_three_engines(robot):
    rates = json.loads(
        skitter("bench", "physics", "--robot", robot, "--robots", 2, "--seconds", 0.05, "--json")
    )
    assert list(rates) == ["lanes", "mujoco", "pybullet"]
    assert min(rates.values()) > 0
