"""`skitter bench`: what it counts, and that it never times a failure. No test judges a speed."""

import json
import sys

import pytest
from typer.testing import CliRunner

from controller.recording import open_log
from hal.errors import SkitterError
from sim_training.learners.two_phase import TwoPhase
from tools.benchmarks import learning, long_log, suite
from tools.benchmarks.measuring import time_command
from tools.cli import app
from tools.recordings.replay import replay_log


def bench(*words):
    return CliRunner().invoke(app, ["bench", *words], catch_exceptions=False).stdout


def test_bench_train_counts_every_robots_every_tick_in_both_engines(monkeypatch):
    def two_updates_in_four_seconds(work, seconds):
        work(), work()
        return 2, 4.0, 4.0

    monkeypatch.setattr(learning, "repeat", two_updates_in_four_seconds)
    result = json.loads(bench("train", "--set", "env.robots=4", "--set", "ppo.rollout_ticks=3", "--json"))
    assert result["lanes"] == result["mujoco"] == 2 * 4 * 3 / 4
    assert min(result["outside_learner"].values()) > 0


def test_the_student_is_timed_in_its_own_phase(monkeypatch):
    distil, calls = TwoPhase._distil, []
    monkeypatch.setattr(TwoPhase, "_distil", lambda *given: calls.append(1) or distil(*given))
    learning.time_training("pf-ft-b", "lanes", ["env.robots=4", "ppo.rollout_ticks=8"], 0, distil=True)
    assert len(calls) == 2


def test_a_long_log_is_a_real_recording_of_that_length(tmp_path):
    long_log.record(tmp_path, 2)
    times = [e.time_ns for segment in open_log([tmp_path]) for e in segment.entries() if e.topic == "/tick"]
    assert len(times) == 2 * 60 * 25
    assert times == sorted(times)
    replayed = replay_log(open_log([tmp_path]))
    assert replayed.same and replayed.steps > 2 * 55 * 25


@pytest.mark.parametrize("refused", [False, True])
def test_a_crash_is_not_timed_as_a_success_or_as_a_refusal(refused):
    with pytest.raises(SkitterError, match=r"cannot time .*boom"):
        time_command(sys.executable, "-c", "raise OSError('boom')", refused=refused)


def test_bench_all_prints_tables_or_one_json_object(monkeypatch):
    rows = [{"case": "small", "robots": 16, "seconds": 0.1234}, {"case": "big", "megabytes": 1234.5678}]
    monkeypatch.setitem(suite.SECTIONS, "export", lambda seconds: iter(rows))
    assert bench("all", "--only", "export").splitlines()[:3] == [
        "export    robots   seconds      MB",
        "  small       16      0.12",
        "  big                        1,235",
    ]
    assert json.loads(bench("all", "--only", "export", "--json"))["export"] == rows
    with pytest.raises(SkitterError, match="choose from physics"):
        bench("all", "--only", "exports")
