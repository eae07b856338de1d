import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from controller.estimator import AttitudeEstimator
from policies.policy import load_policy
from tools.evaluation import trial
from tools.evaluation.courses import find_course

UP = np.array([0, 0, 9.81])


def tilt_rms_degrees(attitudes, true_quaternions):
    estimated = Rotation.from_euler("xyz", attitudes).inv().apply([0, 0, 1])
    true = Rotation.from_quat(true_quaternions[:, [1, 2, 3, 0]]).inv().apply([0, 0, 1])
    errors = np.degrees(np.arccos((estimated * true).sum(axis=1).clip(-1, 1)))
    return float(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("bias", [0, 15])
@pytest.mark.parametrize("name", ["broad_05_slow_rotation", "broad_11_slow_translation", "broad_25_tapping"])
def test_tilt_on_real_recordings_is_within_0_6_degrees(name, bias):
    """Trials of BROAD (Laidig et al., 2021), whose ground truth is optical."""
    if "SKITTER_TEST_DATA" not in os.environ:
        pytest.skip("SKITTER_TEST_DATA is not set")
    data = np.load(Path(os.environ["SKITTER_TEST_DATA"], "imu", f"{name}.npz"))
    estimator = AttitudeEstimator(1 / np.diff(data["t"]).mean())
    samples = zip(data["gyro"] + np.radians([bias, -bias, bias]), data["accel"], strict=True)
    attitudes = np.array([estimator.update(gyro, accel) for gyro, accel in samples])
    scored = data["movement"] & np.isfinite(data["quat"]).all(axis=1)
    rms = tilt_rms_degrees(attitudes[scored], data["quat"][scored])
    print(f"\n{name}, bias {bias}: {rms:.2f} degrees")
    assert rms < 0.6


@pytest.mark.parametrize(
    ("board", "policy", "course", "most"),
    [("pi4", "joists", "joists-2x4", 5), ("pi5", "joists", "joists-2x4", 12), ("esp32", "trot", "flat", 12)],
)
def test_tilt_on_simulated_walks(board, policy, course, most, monkeypatch):
    """With SKITTER_TEST_TRIALS, whole trials."""
    trials, orientations = int(os.environ.get("SKITTER_TEST_TRIALS", 0)), []

    class Watched(trial._TracedBody):
        def step(self):
            super().step()
            orientations.append(self.table.orientation[0].copy())

    monkeypatch.setattr(trial, "_TracedBody", Watched)
    policy, course, errors = load_policy(policy), find_course(course), []
    course = course if trials else replace(course, seconds=2)
    for number in range(trials or 1):
        orientations.clear()
        walk = trial.run_trial(policy, trial.Conditions(course, policy.top_command, board=board), 0, number)
        true = np.array([orientations[round(tick.time / walk.step_time) - 1] for tick in walk.ticks])
        errors.append(tilt_rms_degrees([tick.attitude for tick in walk.ticks], true))
    print(f"\n{board}: {min(errors):.1f} to {max(errors):.1f} degrees")
    assert max(errors) < most


def test_angles_are_zyx_with_the_right_signs():
    estimator, turn = AttitudeEstimator(200), Rotation.from_euler("xyz", [0.3, -0.5, 1.0])
    for _ in range(100):
        estimator.update([0, 0, 0], UP)
    for share in np.arange(1, 201) / 200:
        rate = turn.as_rotvec()
        attitude = estimator.update(rate, Rotation.from_rotvec(rate * share).inv().apply(UP))
    assert attitude == pytest.approx([0.3, -0.5, 1.0], abs=0.002)


def test_bias_is_measured_only_at_rest():
    estimator, bias = AttitudeEstimator(200), np.radians([20, -20, 5])
    for step in range(400):
        estimator.update(bias + 0.1 * np.sin(step / 20), UP)
    for _ in range(400):
        estimator.update([0, 0, 1], UP)  # Steady, but too fast to be bias.
    assert not estimator.bias_measured
    for _ in range(200):
        attitude = estimator.update(bias, UP)
    assert estimator.gyro_bias == pytest.approx(bias)
    assert attitude == pytest.approx([0, 0, 0], abs=1e-6)


def test_a_slow_turn_after_the_rest_is_not_taken_for_bias():
    estimator = AttitudeEstimator(200)
    estimator.update_many(np.zeros((100, 3)), np.tile(UP, (100, 1)))
    attitude = estimator.update_many(np.tile([0, 0, 0.1], (2000, 1)), np.tile(UP, (2000, 1)))
    assert attitude[2] == pytest.approx(1, abs=0.01)


def test_a_trembling_robot_keeps_its_earlier_bias_but_never_guesses_a_first_one():
    estimator, accel = AttitudeEstimator(200), np.tile(UP, (50, 1))
    bias = np.tile([0.1, 0.2, 0.3], (50, 1))
    tremble = bias + 0.01 + 0.03 * np.sin(np.arange(50))[:, None]
    for expected in (False, True):
        for _ in range(8):
            estimator.update_many(tremble, accel)
        assert estimator.bias_measured is expected
        assert not expected or estimator.gyro_bias == pytest.approx(bias[0])
        for _ in range(3):
            estimator.update_many(bias, accel)
        estimator.measure_bias()
