"""Training runs: repeatable, resumable, exported faithfully, and learning."""

import json
from contextlib import closing

import numpy as np
import onnx
import pytest
import torch
from tensordict import TensorDict

from hal.errors import SkitterError
from policies.policy import Policy
from sim_training.learners.two_phase import phase_two_loss
from sim_training.run import Budget, Run
from sim_training.tasks.figure_eight import eight

TINY = ["env.robots=16", "ppo.rollout_ticks=8", "env.episode_seconds=0.5"]
UPDATE = 16 * 8


def train(folder, task, updates, stop_after=None, settings=TINY, **choices):
    run = Run(folder, task, assignments=settings, **choices)
    figures = []
    with closing(run.train(Budget(steps=updates * run.learner.steps_per_update))) as progress:
        for update in progress:
            figures.append(update)
            if len(figures) == stop_after:
                break
    return run, figures


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value.flatten().float()]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else []
    return [tensor for part in parts for tensor in tensors(part)]


def whole_state(run):
    return torch.cat(tensors(run.learner.state_dict()))


def test_the_same_seed_gives_the_same_run_and_another_seed_another(tmp_path):
    first, again, other = (
        whole_state(train(tmp_path / str(number), "joists", 3, seed=seed)[0])
        for number, seed in enumerate((5, 5, 6))
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(
    ("task", "stop_after"),
    [("joists", 3), ("attic", 3), ("pmtg", 3), ("wp-rt-b", 3), ("pf-ft-b", 7), ("pf-rt-p", 3)],
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(tmp_path, task, stop_after):
    settings = TINY + ["ppo.optimiser=soap"] * (task == "attic")
    unbroken = whole_state(train(tmp_path / "unbroken", task, 8, settings=settings, seed=3)[0])
    stopped, _ = train(tmp_path / "broken", task, 8, stop_after, settings, seed=3)
    resumed, figures = train(tmp_path / "broken", task, 8, settings=[])
    assert stopped.steps == stop_after * UPDATE
    assert len(figures) == 8 - stop_after
    assert torch.equal(whole_state(resumed), unbroken)
    assert list((tmp_path / "broken").glob("events.out.tfevents.*"))


@pytest.mark.parametrize(("task", "engine"), [("joists", "mujoco"), ("pmtg", "pybullet")])
def test_it_trains_and_resumes_on_the_other_engines(tmp_path, task, engine):
    train(tmp_path, task, 1, settings=[*TINY, "env.robots=4"], engine=engine)
    run, figures = train(tmp_path, task, 2, settings=[])
    assert run.identity["engine"] == engine
    assert len(figures) == 1
    assert figures[0]["episode/diverged"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task_name": "pmtg"}, "task was 'joists', not 'pmtg'"),
        ({"seed": 1}, "seed was 0, not 1"),
        ({"assignments": ["ppo.epochs=3"]}, "settings.ppo.epochs was 2, not 3"),
        ({"assignments": ["ppo.epoch=3"]}, "did you mean 'epochs'"),
        ({"assignments": ["env.rewards.sped=1"]}, "unknown term 'sped'"),
        ({"assignments": ["ppo.epochs"]}, "expected KEY=VALUE"),
        ({"engine": "isaac"}, "unknown engine 'isaac'"),
        ({"task_name": "joist"}, "unknown task 'joist'"),
    ],
)
def test_a_folder_is_never_overwritten_by_another_run(tmp_path, change, message):
    train(tmp_path, "joists", 1)
    before = (tmp_path / "checkpoint.pt").read_bytes()
    with pytest.raises(SkitterError, match=message):
        Run(tmp_path, **{"task_name": "joists"} | change)
    assert (tmp_path / "checkpoint.pt").read_bytes() == before


def test_a_checkpoint_with_no_row_for_contact_damping_carries_on_exactly(tmp_path):
    train(tmp_path / "old", "joists", 1)
    saved = torch.load(tmp_path / "old/checkpoint.pt", weights_only=True)
    tensors = saved["learner"]["env"]["tensors"]
    for name in ("table", "env.spare_worlds"):
        tensors[name] = torch.cat([tensors[name][:2], tensors[name][3:]])
    torch.save(saved, tmp_path / "old/checkpoint.pt")
    old, new = (train(tmp_path / name, "joists", 2)[0].learner.env.engine.table for name in ("old", "new"))
    np.testing.assert_array_equal(old.values, new.values)


def test_a_damaged_checkpoint_or_a_lone_policy_is_refused(tmp_path):
    (tmp_path / "policy.onnx").write_bytes(b"precious")
    with pytest.raises(SkitterError, match="holds a policy"):
        Run(tmp_path, "joists")
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\3\4")
    with pytest.raises(SkitterError, match="damaged"):
        Run(tmp_path, "joists")


def test_two_runs_cannot_share_a_folder(tmp_path):
    first = Run(tmp_path, "joists", assignments=TINY).train(Budget(steps=1e6))
    next(first)
    with closing(first), pytest.raises(SkitterError, match="another run is training"):
        train(tmp_path, "joists", 9)


def test_exported_teacher_and_student_follow_the_learners_own_networks(tmp_path):
    run, figures = train(tmp_path, "wp-ft-b", 4)
    assert [update["phase"] for update in figures] == [1, 1, 1, 2]
    student, teacher = map(Policy, run.export())
    assert (student.inputs, teacher.inputs) == (("attitude",), ("attitude", "joint_pos"))

    learner, rng = run.learner, np.random.default_rng(0)
    for policy, gait, actor in [
        (student, learner._student_gait, learner._student),
        (teacher, learner.env.gait, learner._phase_one.actor),
    ]:
        actor.reset()
        state, memory = policy.initial_state(), torch.zeros(1, gait.state_size)
        for _ in range(40):
            sensors = {"attitude": rng.normal(0, 0.2, 3), "joint_pos": rng.normal(0, 0.5, 18)}
            targets, state = policy.step(sensors, state)
            features = gait.observe(
                {name: torch.tensor(v[None]).float() for name, v in sensors.items()}, memory
            )
            with torch.no_grad():
                action = actor(TensorDict({"actor": features, "student": features}, [1]))
            expected, memory = gait.act(action, features, memory)
            np.testing.assert_allclose(targets, expected[0], atol=1e-4)

    model = onnx.load(student.path)
    assert model.ir_version == 8
    assert b"site-packages" not in student.path.read_bytes()
    assert student.metadata.training.keys() >= {"task", "seed", "steps", "settings", "commit"}


def test_a_teacher_cools_over_its_own_part_of_the_budget(tmp_path):
    settings = [*TINY, "ppo.cooling=0.5", "ppo.target_kl=0.02", "student.share=0.25"]
    learner = Run(tmp_path, "wp-ft-b", assignments=settings).learner
    for progress, target in ((0.375, 0.02), (0.7499, 0.002)):
        assert learner.update(progress)["phase"] == 1
        assert learner._phase_one._ppo.desired_kl == pytest.approx(target, rel=0.01)


def test_eq_3_1_adds_the_encodings_error_to_the_actions():
    student, teacher = torch.tensor([[1.0, 0, 0, 0, 3, 1]]), torch.zeros(1, 6)
    assert phase_two_loss(2, 1.0)(student, teacher).item() == pytest.approx(1 / 4 + 10 / 2)


def test_the_student_starts_from_the_teachers_weights_and_closes_on_it(tmp_path):
    settings = ["env.robots=32", "student.share=0.9"]
    run, _ = train(tmp_path / "start", "pf-ft-b", 20, 3, [*settings, "student.learning_rate=1e-12"])
    saved = run.learner.state_dict()
    torch.testing.assert_close(saved["student"]["weights"], saved["teacher"]["ppo"]["actor_state_dict"])
    _, figures = train(tmp_path / "whole", "pf-ft-b", 20, settings=settings)
    losses = [update["loss/student"] for update in figures if update["phase"] == 2]
    assert losses[-1] < 0.7 * losses[0]


@pytest.mark.parametrize(
    ("task", "figure", "gain", "settings"),
    [
        ("joists", "reward/velocity_error", 0.3, []),
        # Its generator starts well tuned, so give it a slow one to put right.
        ("pmtg", "reward/total", 0.02, ["env.commands.straight=true", "gait.generator.frequency=0.5"]),
        ("pf-ft-b-direct", "reward/body_forward_speed", 25, []),
    ],
)
def test_it_learns(tmp_path, task, figure, gain, settings):
    _, figures = train(tmp_path, task, 30, settings=["env.robots=256", *settings])
    early, late = (np.mean([update[figure] for update in part]) for part in (figures[1:6], figures[-5:]))
    assert late > early + gain


def test_the_figure_eight_by_hand():
    points = eight(torch.tensor([0.125, 0.25]), torch.tensor([2.0, 4.0]))
    np.testing.assert_allclose(points, [(2**0.5, 1), (2, 0)], atol=1e-6)


def test_both_policies_learn_the_figure_eight(tmp_path):
    run, figures = train(tmp_path, "figure-eight", 25, settings=[])
    plot, result = run.export()
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert figures[0]["reward/total"] < -0.4
    assert max(json.loads(result.read_text())["mean_error"].values()) < 0.15
