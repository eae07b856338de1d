"""The examples of docs/extending.md, run as they stand there, and the rules for plugins and fine-tuning."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from hal.documents import read_toml
from hal.errors import SkitterError
from hal.settings import changed, override
from policies.policy import Policy, load_policy
from sim_training.checkpoint import upgraded
from sim_training.export import WholePolicy
from sim_training.fine_tuning import Donor
from sim_training.learners.ppo import network_of
from sim_training.plugins import run_plugins
from sim_training.run import Budget, Run
from sim_training.tasks.catalogue import TASKS
from sim_training.tasks.rewards import TERMS
from tests.manual import ROOT, follow
from tests.policy_files import write_policy
from tools.cli import app
from tools.training.task_text import settings_file, task_list

TINY = ["env.robots=16", "ppo.rollout_ticks=4"]
TERM = "import skitter\n@skitter.reward_term\ndef mine(outcome):\n    return outcome.action[:, 0]\n"


@pytest.fixture(autouse=True)
def own_folder_and_registries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    tasks, terms = set(TASKS), set(TERMS)
    yield
    for registry, ours in ((TASKS, tasks), (TERMS, terms)):
        for name in set(registry) - ours:
            del registry[name]


def shell(line):
    command, _, file = line.partition(" > ")
    program, *words = shlex.split(command)
    smaller = ["--steps", "1", "--trials", "0", "--set", "env.robots=16"] * (words[0] == "train")
    result = CliRunner().invoke(app, words + smaller, catch_exceptions=False)
    assert (program, result.exit_code) == ("skitter", 0), result.output
    if file:
        Path(file).write_text(result.stdout)


def plugin(text, name="mine.py"):
    Path(name).write_bytes(text.encode())
    return run_plugins([Path(name)])


def learn(run, updates):
    list(run.train(Budget(steps=updates * run.learner.steps_per_update)))
    return torch.cat([part.flatten() for part in run.learner.actor.parameters()])


def test_the_examples_in_the_manual_work(capsys):
    follow(ROOT / "docs/extending.md", shell)

    def trained(name):
        return Policy(Path("runs", name, "policy.onnx")).metadata.training["settings"]

    assert read_toml(Path("joists.toml"))["course"] == "joists-2x4"
    assert trained("slippery")["env"]["world"]["friction"] == [0.2, 0.8]
    assert (trained("slippery")["ppo"]["discount"], trained("slippery")["ppo"]["actor_layers"]) == (
        0.99,
        [64, 64],
    )
    assert trained("camera")["env"]["payload"]["mass"] == 0.5
    noise = load_policy("joists").metadata.training["noise"]
    again = tuning("joists", "runs/camera/policy.onnx", *TINY).task
    assert (again.env.payload.mass, again.ppo.initial_noise, again.default_steps) == (0.5, noise, 5_000_000)
    assert trained("steady")["env"]["rewards"]["bounce"] == -5
    assert trained("level")["reach"] == 0.3
    assert Policy(Path("mine.onnx")).inputs == load_policy("joists").inputs
    assert int(re.search(r"(\d+) episodes have ended", capsys.readouterr().out)[1]) >= 64


@pytest.mark.parametrize("name", list(TASKS))
def test_printed_settings_read_back_as_the_same_task(name):
    Path("task.toml").write_text(settings_file(name, TASKS[name]), encoding="utf-8-sig", newline="\r\n")
    found = read_toml(Path("task.toml"))
    assert found.keys() == type(TASKS[name]).model_fields.keys() - {"robot", "description"}
    assert changed(TASKS[name], found, "task.toml") == TASKS[name]


def test_words_need_no_quotes_and_none_switches_a_part_off():
    task = override(TASKS["joists"], ["course=joists-2x6", "env.curriculum=none", "ppo.symmetric=true"])
    assert (task.course, task.env.curriculum, task.ppo.symmetric) == ("joists-2x6", None, True)
    assert override(task, ["env.curriculum={}"]).env.curriculum.step == 0.015


def test_a_run_with_a_plugin_resumes_exactly_but_only_when_given_the_same_code():
    settings, mine = [*TINY, "env.rewards.mine=1"], plugin(TERM)
    unbroken = learn(Run(Path("unbroken"), "joists", assignments=settings, plugins=mine), 2)
    learn(Run(Path("run"), "joists", assignments=settings, plugins=mine), 1)
    del TERMS["mine"]
    with pytest.raises(SkitterError, match=r"uses mine\.py; name it with --plugin"):
        Run(Path("run"), "joists")
    assert "mine" not in TERMS
    with pytest.raises(SkitterError, match=r"has changed .* --plugin run/plugins/mine\.py"):
        Run(Path("run"), "joists", plugins=plugin(TERM.replace("0]", "1]")))
    assert Path("run/plugins/mine.py").read_text() == TERM
    retyped = plugin("\ufeff# Café\r\n" + TERM.replace("\n", "\r\n"))
    assert torch.equal(learn(Run(Path("run"), "joists", plugins=retyped), 2), unbroken)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ndef broken(:\n", r"mine\.py:2: "),
        ("import skitter\nskitter.find_task('joists').pase\n", r"mine\.py:2: AttributeError"),
        (TERM.replace("mine", "tilt"), "has a reward term 'tilt' already"),
        ("import skitter\nskitter.add_task('mine', skitter.Task)", "an instance"),
        (TERM.replace("[:, 0]", "[:, :1]"), r"shape \(16,\), not the shape \(16, 1\)"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(text, cause):
    with pytest.raises(SkitterError, match=cause):
        learn(Run(Path("run"), "joists", plugins=plugin(text), assignments=[*TINY, "env.rewards.mine=1"]), 1)


def tuning(task, policy, *assignments, folder="run"):
    return Run(Path(folder), task, assignments=assignments, donor=Donor(load_policy(policy)))


@pytest.mark.parametrize(
    ("task", "name", "parts"),
    [
        ("joists", "joists", lambda ppo: (ppo.env.gait, network_of(ppo.actor))),
        ("pmtg", "pmtg", lambda ppo: (ppo.env.gait, network_of(ppo.actor))),
        ("pf-rt-b", "pf-rt-b", lambda both: (both.env.gait, network_of(both._phase_one.actor))),
        ("gmbc-sac-fast", "sac-fast", lambda sac: (sac.env.gait, sac._network())),
    ],
)
def test_fine_tuning_starts_as_the_shipped_file_acts(task, name, parts):
    """On new readings, against onnxruntime. A teacher must ignore the joint angles that it gets."""
    policy, rng = load_policy(name), np.random.default_rng(0)
    whole = WholePolicy(*parts(tuning(task, name, "env.robots=16").learner))
    state = policy.initial_state()
    for _ in range(5):
        sensors = {key: rng.normal(0, 0.2, 18 if key == "joint_pos" else 3) for key in whole.gait.inputs}
        ours, _ = whole(*(torch.tensor(values).float()[None] for values in (*sensors.values(), state)))
        targets, state = policy.step(sensors, state)
        assert ours[0].tolist() == pytest.approx(targets, abs=1e-4)


def test_a_widened_actor_starts_as_the_narrow_one_acts_and_is_still_symmetric():
    narrow, wide = (
        tuning("joists", "joists", *TINY, *more).learner for more in ([], ["ppo.actor_layers=[96, 80]"])
    )
    features = torch.randn(8, narrow.actor.mlp[0].in_features)
    torch.testing.assert_close(wide.actor.mlp(features), narrow.actor.mlp(features))
    inside = torch.nn.Sequential(*list(wide.actor.mlp)[:-1])
    hidden = inside(features)
    assert hidden.shape == (8, 80) and hidden.std(0).min() > 0
    mirrored = inside(wide.env.mirrors()[0].reflect(features))
    torch.testing.assert_close(mirrored, hidden.roll(40, 1), atol=1e-4, rtol=0)


def test_a_payload_may_move_the_stance_of_a_policy_that_is_fine_tuned():
    run = tuning("walk", "walk", *TINY, "env.payload.mass=0.1", "env.payload.position=[0.05, 0, 0]")
    assert np.abs(run.learner.env.gait.start_pose.numpy() - load_policy("walk").start_pose).max() > 0.01


def test_an_early_curriculums_speeds_become_shares_of_the_pace():
    early = {"gait": {"pace": 0.4}, "env": {"curriculum": {"promote_at": 0.2, "demote_at": 0.12}}}
    assert upgraded(early)["env"]["curriculum"] == {"promote_at": 0.5, "demote_at": 0.3}


def test_a_renamed_reward_term_keeps_its_weight():
    early = {"env": {"rewards": {"alive": 4, "braked_load": -2}}}
    assert upgraded(early)["env"]["rewards"] == {"alive": 4, "needless_load": -2}


def test_the_reward_terms_that_an_early_joists_policy_names_are_still_known():
    early = TASKS["joists"].changed({"env.rewards.progress": 4.0, "env.rewards.sideways_speed": -1.0})
    assert early.env.rewards.items() >= {("progress", 4.0), ("sideways_speed", -1.0)}


def test_the_actor_waits_for_its_critic_and_the_wait_survives_a_stop():
    settings = [*TINY, "ppo.head_start=2"]
    run = tuning("joists", "joists", *settings)
    first = learn(run, 0)
    assert run.learner.env.curriculum.level.min() >= 0.07
    assert torch.equal(learn(run, 2), first)
    resumed = learn(Run(Path("run"), "joists"), 3)
    assert 0 < (resumed - first).abs().max() < 0.02
    assert torch.equal(resumed, learn(tuning("joists", "joists", *settings, folder="unbroken"), 3))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("tripod", "tripod"), "nothing to fine-tune"),
        (("attic", "pmtg", *TINY), "trained by pmtg"),
        (("joists", "sac-fast", *TINY), "trained by gmbc-sac-fast"),
        (("joists", "joists", *TINY, "ppo.actor_layers=[128, 32]"), "ppo.actor_layers to stay .*wider"),
        (("joists", "joists", *TINY, "ppo.actor_layers=[64, 64, 64]"), "ppo.actor_layers to stay"),
        (("joists", "joists", *TINY, "ppo.actor_layers=[96, 96]", "gait.history=3"), "does not fit"),
        (("joists", "joists", *TINY, "ppo.activation=relu"), "ppo.activation to stay"),
        (("wp-ft-b", "pmtg", *TINY), "trained by pmtg"),
        (("joists", "other.onnx"), "does not say how it was trained"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_and_leaves_no_folder(arguments, cause):
    write_policy(Path("other.onnx"))
    with pytest.raises(SkitterError, match=cause):
        tuning(*arguments)
    assert not Path("run").exists()


def test_each_task_is_listed_with_its_robot_and_a_line_of_its_own():
    rows = {name: rest for name, *rest in (line.split(maxsplit=4) for line in task_list().splitlines()[1:])}
    assert len({about for *_, about in rows.values()}) == len(TASKS)
    assert [name for name, (robot, *_) in rows.items() if robot == "-"] == ["figure-eight"]
    assert (rows["tripod"][0], rows["trot"][0]) == ("spiderpi", "minipupper2")
