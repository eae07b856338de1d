"""`skitter evaluate --stress`: that each strain is really felt, and how margins are read off."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from hal.errors import SkitterError
from policies.metadata import Command
from policies.policy import load_policy
from tools.cli import app
from tools.evaluation import stress
from tools.evaluation.courses import find_course
from tools.evaluation.measures import Measures
from tools.evaluation.strain import Strain
from tools.evaluation.stress import Factor, Margin
from tools.evaluation.trial import Conditions, run_trial

TRIPOD = load_policy("tripod")
STILL = Measures(0, None, 0, 0, (0, 0, 0), 0, 0.3, 0, 0, 0, 0, 0, 0, None)


def walk(**strain):
    course = replace(find_course("flat"), seconds=0.6)
    return run_trial(TRIPOD, Conditions(course, TRIPOD.top_command, "mujoco", strain=Strain(**strain)), 0, 0)


@pytest.fixture(scope="module")
def standard():
    return walk()


def test_extra_delay_holds_every_set_point_back_by_that_long(standard):
    def sets_off_at(walked):
        moved = np.abs(walked.trace.goal - TRIPOD.start_pose - walked.trace.trim).max(axis=1) > 0.1
        return np.flatnonzero(~moved[:-1] & moved[1:])[0] * walked.step_time

    assert sets_off_at(walk(delay=0.12)) - sets_off_at(standard) == pytest.approx(0.12, abs=0.011)


def test_the_other_strains_reach_the_world_and_the_estimator_and_leave_the_rest_of_the_draw(standard):
    strained = walk(friction=0.2, payload=0.5, battery=9.9, gain=5, imu=math.radians(10))
    trace = strained.trace
    assert (trace.friction[0], trace.gain[0]) == pytest.approx((0.2, 5))
    assert trace.payload[0] == pytest.approx(standard.trace.payload[0] + 0.5)
    assert 9.6 < trace.supply[-1] * 11.1 < 9.9
    assert (trace.trim[0] == standard.trace.trim[0]).all()
    misread = np.subtract(strained.ticks[0].attitude, standard.ticks[0].attitude)
    assert np.degrees(np.abs(misread[:2])) == pytest.approx((0, 10), abs=2.5)  # The payload sags it too.


@pytest.mark.parametrize(
    ("held", "below"),
    [
        ([True, True, True, True], (0.1, None)),
        ([False, True, True, True], (0.2, 0.1)),
        ([True, False, True, True], (0.4, 0.2)),
        ([True, True, False, True], (None, 0.4)),
    ],
)
def test_a_margin_ends_at_the_first_failure_going_outward(held, below):
    found = stress.margins(Factor("friction", (0.6, 1.1), (0.1, 0.2, 0.4, 1.8)), held)
    assert found == [Margin("below", *below), Margin("above", 1.8, None)]


@pytest.mark.parametrize(
    ("course", "command", "expected"),
    [
        ("joists-2x4", (-0.2, 0, 0), ("joists", 3)),
        ("rough", (0, 0.2, 0), ("metres", 1.5)),
        ("flat", (0, -0.2, 0.5), ("metres", 1)),
        ("joists-2x4", (0, 0, -0.5), ("radians", 4)),
        ("flat", (0, 0, 0), ("seconds upright", 10)),
    ],
)
def test_any_command_has_a_score_that_grows_with_following_it(course, command, expected):
    name, score = stress.scoring(Conditions(find_course(course), Command(*command)))
    trial = replace(STILL, joists=3, distance=1.5, velocity=(0.3, -0.1, -0.4), seconds=10)
    assert (name, round(score(trial), 9)) == expected


@pytest.mark.parametrize("name", ["tripod", "trot"])
def test_every_level_lies_outside_the_standard_trials(name):
    policy = load_policy(name)
    for factor in stress.factors(policy, Conditions(find_course("flat"), policy.top_command)):
        assert not any(factor.standard[0] <= level <= factor.standard[1] for level in factor.levels)


def test_the_command_gives_a_table_margins_json_and_a_plot(monkeypatch, tmp_path):
    def trials(policy, jobs, seed, on_progress):
        """2 m, less a tenth for each 10 ms of delay; the second trial falls under a payload."""
        assert len(jobs) == len(set(map(repr, jobs))) == 2 * 20
        return [
            replace(
                STILL,
                distance=2 - 20 * c.strain.delay,
                fall="tipped" if number and c.strain.payload else None,
            )
            for c, number in jobs
        ]

    monkeypatch.setattr(stress, "measure_trials", trials)
    monkeypatch.chdir(tmp_path)
    words = ["evaluate", "tripod", "--course", "flat", "--stress", "--trials", "2"]
    text = CliRunner().invoke(app, words).stdout
    assert "Extra delay     holds up to 20 ms, fails at 50 ms (keeps 50%)" in text
    assert "Extra payload   fails already at 0.45 kg (1 of 2 fall: tipped)" in text
    assert "Battery         holds down to 9.8 V, as far as was tried" in text
    with Image.open(tmp_path / "tripod-flat-stress.png") as picture:
        assert picture.size == (1100, 640)

    report = json.loads(CliRunner().invoke(app, [*words, "--json", "--plot", "margins.svg"]).stdout)
    assert report["factors"]["delay"]["margins"] == [{"side": "above", "holds_to": 0.02, "fails_at": 0.05}]
    assert "Extra delay" in (tmp_path / "margins.svg").read_text()


@pytest.mark.parametrize(
    ("plot", "cause"), [("margins.txt", "ends in .png"), ("absent/m.png", "cannot write")]
)
def test_a_plot_that_cannot_be_written_is_refused_before_the_trials(plot, cause):
    with pytest.raises(SkitterError, match=cause):
        words = ["evaluate", "tripod", "--course", "flat", "--stress", "--plot", plot]
        CliRunner().invoke(app, words, catch_exceptions=False)
