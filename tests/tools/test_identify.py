import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from hal.errors import SkitterError
from hal.settings import override
from hal.urdf import Inertia, Trunk
from policies.policy import Policy, load_policy
from sim_training.tasks.catalogue import find_task
from tests.bench import on_bench, robot_of
from tests.tools.test_acceptance import ROBOTS_INSTALL
from tools.cli import app
from tools.identify.demand import demand_warnings
from tools.identify.fit import fit_servo
from tools.identify.result import figure_rows, fitted_spans, judgement, odd_joints
from tools.identify.run import _load, record
from tools.identify.servo_file import as_assignments, read_servo_file
from tools.identify.servo_log import ServoLog, read_log
from tools.identify.session import fit_and_tell
from tools.rig.stand import StandBody
from tools.simulation import PhysicsBody

REAL_LOGS = Path(os.environ.get("SKITTER_TEST_DATA", "/nonexistent")) / "servo"
SEEDS = range(int(os.environ.get("SKITTER_TEST_SEEDS", 0)))


def servos_of(robot, **figures):
    return robot.settings.servo.model_copy(update={name: (value, value) for name, value in figures.items()})


def on_a_pedestal(robot, servos, seed=0):
    """MuJoCo has our servo's whole law, and PyBullet neither rotor inertia nor friction."""
    pedestal = Trunk(Inertia(50, np.zeros(3), 5 * np.eye(3)), np.array([0.5, 0.5, 1]))
    return PhysicsBody(replace(robot, trunk=pedestal), "mujoco", seed=seed, servos=servos)


def bench_log(board, body, legs, seed=0):
    bench, emulation = on_bench(board, body=body, seed=seed)
    emulation.wire.loss = 0.01 * (legs > 1)
    with bench.released_afterwards():
        log = record(bench, legs)
    assert bench.owner.heard_when_asked == 0 and not any(emulation.servos.holding)
    return log


def errors_of_fit(board, body, legs, seed=0):
    """Of each figure that the fit tells, as a share of the body's true one."""
    spans = fitted_spans(fit_servo(bench_log(board, body, legs, seed)), body.robot)
    return {
        name: sum(spans[name]) / 2 / float(getattr(body.table, name)[0]) - 1
        for name in ("delay", "speed_share", "gain", "rotor_inertia")
        if name in spans
    }


def servo_file(tmp_path, spans, robot="spiderpi"):
    text = f'format = 1\nrobot = "{robot}"\n[servo]\n{spans}\n'
    (tmp_path / "servos.toml").write_text(text, "utf-8-sig", newline="\r\n")
    return tmp_path / "servos.toml"


def skitter(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def fitted():
    robot = robot_of("pi5")
    hidden = servos_of(robot, delay=0.047, speed_share=0.7, rotor_inertia=0.02, gain=12, ramp_from_measured=0)
    return fit_servo(bench_log("pi5", on_a_pedestal(robot, hidden), legs=3))


def test_it_recovers_a_servo_that_is_over_a_tick_late(fitted):
    found = {name: sum(span) / 2 for name, span in fitted_spans(fitted, robot_of("pi5")).items()}
    hidden = {"delay": 0.047, "speed_share": 0.7, "rotor_inertia": 0.02, "gain": 12, "ramp_from_measured": 0}
    assert {name: found[name] for name in hidden} == pytest.approx(hidden, rel=0.15)
    assert judgement(fitted).startswith("Good fit") and not odd_joints(fitted)
    assert dict(figure_rows(fitted))["Stall torque"].startswith("cannot be told")


@pytest.mark.parametrize(("board", "delay", "share"), [("pi4", 0.018, 1.05), ("esp32", 0.026, 0.6)])
def test_it_recovers_delay_and_top_speed_on_the_stand(board, delay, share):
    robot = robot_of(board)
    body = StandBody(robot, 1, servos_of(robot, delay=delay, speed_share=share))
    errors = errors_of_fit(board, body, legs=1)
    assert abs(errors["delay"]) < 0.15 and abs(errors["speed_share"]) < 0.15


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("board", ["pi4", "pi5", "esp32"])
@pytest.mark.parametrize("engine", ["pybullet", "mujoco"])
def test_it_recovers_a_random_servo(engine, board, seed):
    """Whole runs are slow, so it takes SKITTER_TEST_SEEDS."""
    robot = robot_of(board)
    spans = robot.settings.servo.model_copy(update={"delay": (0.01, 0.05), "speed_share": (0.45, 1.1)})
    body = StandBody(robot, seed, spans) if engine == "pybullet" else on_a_pedestal(robot, spans, seed)
    errors, delay = errors_of_fit(board, body, len(robot.legs), seed), body.table.delay[0]
    shares = ", ".join(f"{name} {error:+.0%}" for name, error in errors.items())
    print(f"\n{engine} {board}: {shares}; the delay is off by {1000 * delay * errors['delay']:+.1f} ms")
    assert abs(delay * errors["delay"]) < 0.005 and abs(errors["speed_share"]) < 0.15


def test_a_slow_joint_is_named_and_not_left_out(fitted):
    def slowed(trial):
        return trial.model_copy(update={"readings": [(1.5 * time, angle) for time, angle in trial.readings]})

    trials = [slowed(trial) if trial.joint == "left_rear_tibia" else trial for trial in fitted.log.trials]
    [warning] = odd_joints(fit_servo(fitted.log.model_copy(update={"trials": trials})))
    assert "left_rear_tibia" in warning


def test_small_moves_do_not_tell_the_top_speed(fitted):
    small = [t for t in fitted.log.trials[:8] if abs(t.moves[-1][1] - t.target) < 0.1]
    fit = fit_servo(fitted.log.model_copy(update={"trials": small}))
    assert len(small) == 2 and "speed_share" not in fitted_spans(fit, robot_of("pi5"))


def test_a_poor_fit_leaves_a_page_and_no_file(fitted, tmp_path):
    shaking = [
        trial.model_copy(update={"readings": [(t, a + 0.1 * np.sin(60 * t)) for t, a in trial.readings]})
        for trial in fitted.log.trials[:4]
    ]
    with pytest.raises(SkitterError, match="the fit is poor"):
        fit_and_tell(fitted.log.model_copy(update={"trials": shaking}), tmp_path / "servos.toml", [])
    assert [path.name for path in tmp_path.iterdir()] == ["servos.html"]


def test_a_hanging_shank_is_pulled_back_down():
    _, (per_sine, per_cosine) = _load(robot_of("esp32"), 2)
    assert per_sine < 0 and per_cosine == pytest.approx(0, abs=1e-9)


@pytest.mark.skipif(not REAL_LOGS.is_dir(), reason="SKITTER_TEST_DATA has no servo logs")
@pytest.mark.parametrize(("name", "verdict"), [("sin_sin", "Rough fit"), ("sin_time_square", "Poor fit")])
def test_an_overloaded_real_servo_is_not_passed_off_as_a_good_fit(name, verdict):
    fit = fit_servo(read_log(REAL_LOGS / f"xl330_kp800_{name}.json"))
    assert judgement(fit).startswith(verdict) and not fit.told.delay and not fit.told.top_speed
    assert fit.error < 0.15 / 2, "a pure delay leaves 0.15 rad"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"entries": []}', '{"format": 2, "trials": []}'])
def test_a_bad_log_gets_one_line(text, tmp_path):
    (tmp_path / "log.json").write_text(text)
    with pytest.raises(SkitterError, match=r"log\.json: [^\n]*$"):
        read_log(tmp_path / "log.json")


def test_the_robots_install_runs_and_fits_and_overwrites_nothing(tmp_path):
    def identify(*options, typed="yes\n"):
        command = [*ROBOTS_INSTALL, "identify", "--hal", "mock", "--robot", "minipupper2", *options]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    out = tmp_path / "servos.toml"
    assert "nothing was moved" in identify("--out", out, typed="no\n").stderr and not [*tmp_path.iterdir()]
    identify("--out", out)
    log = out.with_suffix(".json").read_text()
    assert len(ServoLog(**json.loads(log)).trials) == 4 * 3 * 8 and out.with_suffix(".html").exists()
    assert "exists already" in identify("--out", out).stderr and out.with_suffix(".json").read_text() == log


def test_the_file_that_it_writes_reads_back(fitted, tmp_path, capsys):
    fit_and_tell(
        fitted.log.model_copy(update={"trials": fitted.log.trials[:8]}),
        tmp_path / "s.toml",
        [load_policy("joists")],
    )
    low, high = read_servo_file(tmp_path / "s.toml", "spiderpi").servo["delay"]
    assert low < 0.047 < high and "Warning: joists asks" in capsys.readouterr().out


def test_only_a_policy_that_asks_too_much_gets_a_warning():
    robot, tripod = robot_of("pi4"), load_policy("tripod")
    for name in ("tripod", "joists", "trot"):
        assert not demand_warnings(load_policy(name), load_policy(name).robot.settings.servo)
    assert not demand_warnings(tripod, servos_of(robot, speed_share=0.85))
    assert "these servos give 2.1" in demand_warnings(tripod, servos_of(robot, speed_share=0.4))[0]
    assert "these are 30 ms late" in demand_warnings(tripod, servos_of(robot, delay=0.03))[0]


@pytest.mark.parametrize(
    ("spans", "robot", "task", "complaint"),
    [
        ("delay = [20, 30]", "spiderpi", "joists", "delay must lie from 0 to 0.25"),
        ("dealy = [0, 0]", "spiderpi", "joists", "unknown key 'dealy'"),
        ("", "minipupper2", "joists", "for 'minipupper2', not for 'spiderpi'"),
        ("", "spiderpi", "tripod", "takes no --servos"),
    ],
)
def test_a_bad_servo_file_is_refused(spans, robot, task, complaint, tmp_path):
    with pytest.raises(SkitterError, match=complaint):
        as_assignments(servo_file(tmp_path, spans, robot), task)


def test_evaluate_simulates_the_owners_servos(tmp_path):
    slow = servo_file(tmp_path, "speed_share = [0.2, 0.2]\ndelay = [0.05, 0.05]")
    options = "--course", "flat", "--trials", 1, "--engine", "mujoco", "--json", "--servos", slow
    result = skitter("evaluate", "tripod", *options)
    assert 0.02 < json.loads(result.stdout)["velocity"][0] < 0.11 and "Warning: tripod asks" in result.stderr


def test_a_late_servo_hears_every_move_in_training(tmp_path):

    def goals_heard(delay):
        changes = as_assignments(servo_file(tmp_path, f"delay = [{delay}, {delay}]"), "joists")
        task = override(find_task("joists"), [*changes, "env.robots=16"])
        env = task.make_learner("lanes", 0).env
        table = env.engine.table
        env.engine.reset(np.arange(16), env.gait.start_pose.numpy())
        table.delay[:], goals = delay, []
        if env.sent is not None:
            env.sent[:] = env.gait.start_pose
        for tick in range(6):
            env._move((env.gait.start_pose + 0.01 * (tick + 1)).expand(16, -1))
            env.engine.step(8)
            goals.append(table.goal - table.trim - env.gait.start_pose.numpy())
        return np.array(goals)

    assert np.allclose(goals_heard(0.004)[:-2], goals_heard(0.084)[2:], atol=1e-6)


def test_train_records_the_servos_and_resumes_with_them(tmp_path):
    path = servo_file(tmp_path, "delay = [0.03, 0.04]")
    options = "train", "joists", "--out", tmp_path / "run", "--trials", 0, "--set", "env.robots=16"
    skitter(*options, "--steps", 1, "--servos", path)
    skitter(*options, "--steps", 1000)
    training = Policy(tmp_path / "run" / "policy.onnx").metadata.training
    assert (
        training["settings"]["env"]["world"]["servo"]["delay"] == [0.03, 0.04] and training["steps"] >= 1000
    )
    with pytest.raises(SkitterError, match="holds another run"):
        skitter(*options, "--servos", servo_file(tmp_path, "delay = [0.0, 0.01]"))
