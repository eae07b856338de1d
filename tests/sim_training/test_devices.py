"""`--device cuda` with no GPU: the torch code on a pretend one. The kernel is in test_lanes_targets.py."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from hal.errors import SkitterError
from policies.policy import Policy
from sim_training.devices import find_device
from sim_training.physics.lanes import engine, simd
from sim_training.run import Budget, Run
from sim_training.tasks import rewards
from sim_training.tasks.catalogue import TASKS
from sim_training.team import Team
from tests.pretend_gpu import GPU, PretendGpu, on_gpu

SMALL = [
    "env.robots=16",
    "ppo.rollout_ticks=8",
    "ppo.minibatches=1",
    "ppo.epochs=1",
    "env.episode_seconds=0.4",
]
UPDATE = 16 * 8


@pytest.fixture
def gpu(monkeypatch):
    """The CPU's kernel stands in for the GPU's, behind the same launch."""
    pytest.importorskip("numba_cuda")
    from sim_training.physics.lanes import gpu

    class Kernel:
        def __init__(self, joints):
            self.joints = joints

        def __getitem__(self, grid):
            return self.launch

        def launch(self, table, stride, constants, count, steps):
            blocks = -(-count // simd.WIDTH)
            engine._KERNELS[True](table, stride // simd.WIDTH, constants, blocks, steps, self.joints)

    monkeypatch.setattr(gpu, "make_kernel", Kernel)
    monkeypatch.setattr(gpu.cuda, "select_device", lambda index: None)
    monkeypatch.setattr(torch.backends.cudnn, "is_acceptable", lambda tensor: False)
    return PretendGpu()


def test_the_pretend_gpu_notices_what_cuda_would(gpu):
    with gpu:
        there, here = torch.ones(3, device=GPU), torch.ones(3)
        assert (there * 2)[1:].device == GPU and there.cpu().is_cpu and not gpu.waits[1:]
        for mistake in (lambda: there + here, lambda: here.add_(there.sum()), lambda: np.sin(there)):
            with pytest.raises(AssertionError):
                mistake()
        for wait in (there.nonzero, there.sum().item, lambda: there[there > 0], lambda: here.to(GPU)):
            gpu.waits.clear()
            wait()
            assert gpu.waits


def test_every_reward_sensor_and_reset_gives_the_cpus_numbers_with_no_wait(gpu):
    changes = {"env.robots": 24, "env.episode_seconds": 0.8, "env.write_delay": [0.001, 0.05]}
    changes |= {f"env.rewards.{name}": 0.1 for name in rewards.TERMS} | {"env.world.rough_share": 0.5}
    task = TASKS["attic"].changed(changes | {"env.commands.interval": 0.3, "env.push_interval": 0.2})

    def rollout(device):
        torch.manual_seed(0)
        with device:
            env = task.make_env("lanes", 0)
        env.sensors._wanted = ("joint_pos", "heights")
        actions = torch.randn(30, 24, env.num_actions, device=device)
        gpu.waits.clear()
        ticks = []
        for action in actions:
            seen, reward, done, _ = env.step(action)
            ticks.append(torch.column_stack([done, reward, *seen.values(), *env._readings.values()]))
        waits = [stack for stack in gpu.waits if "walking._restock" not in stack]
        return torch.stack(ticks), waits, env.take_statistics()

    expected, _, figures = rollout(torch.device("cpu"))
    with gpu:
        found, waits, found_figures = rollout(GPU)
    assert on_gpu(found) and waits == []
    assert expected[..., 0].sum() >= 24
    assert torch.equal(found, expected) and found_figures == figures


def learn(folder, task, updates, device=GPU):
    run = Run(folder, task, assignments=SMALL, team=Team(device))
    list(run.train(Budget(steps=updates * UPDATE)))
    return run


@pytest.mark.parametrize(
    "task", [name for name, task in TASKS.items() if hasattr(task, "ppo") and hasattr(task, "env")]
)
def test_a_ppo_task_learns_there_and_its_ticks_never_wait(gpu, task, tmp_path):
    with gpu:
        run = learn(tmp_path, task, 1)
        gpu.waits.clear()
        figures = run.learner.update(0.9)  # That of a student, if there is one.
    assert np.isfinite(list(figures.values())).all()
    each_tick = {
        "walking.step",
        "ppo.act",
        "ppo.process_env_step",
        "distillation.act",
        "distillation.process_env_step",
    }
    assert [stack for stack in gpu.waits if each_tick & set(stack) and "walking._restock" not in stack] == []


def test_a_run_carries_on_there_as_if_unbroken_and_then_on_the_cpu(gpu, tmp_path):
    def weights(run):
        return torch.cat(
            [*map(torch.flatten, run.learner.state_dict()["teacher"]["ppo"]["actor_state_dict"].values())]
        )

    with gpu:
        unbroken = learn(tmp_path / "unbroken", "pf-rt-b", 2)
        learn(tmp_path / "broken", "pf-rt-b", 1)
        resumed = learn(tmp_path / "broken", "pf-rt-b", 2)
        assert torch.equal(weights(resumed), weights(unbroken))
        state = resumed.learner.state_dict()
    assert not any(on_gpu(leaf) for leaf in tree_leaves(state) if torch.is_tensor(leaf))
    resumed.learner.state_dict = lambda: state  # The exporter cannot trace through the pretence.
    assert Policy(resumed.export()[0]).metadata.training["device"] == "cuda"
    assert learn(tmp_path / "broken", "pf-rt-b", 3, torch.device("cpu")).steps == 3 * UPDATE


@pytest.mark.parametrize(
    ("task", "engine", "message"),
    [
        ("gmbc-ars-fast", "lanes", "only walking tasks that learn by PPO"),
        ("figure-eight", "lanes", "only walking tasks that learn by PPO"),
        ("joists", "mujoco", "mujoco runs on the CPU only"),
    ],
)
def test_what_cannot_use_a_gpu_says_so(task, engine, message, tmp_path):
    with pytest.raises(SkitterError, match=message):
        Run(tmp_path, task, engine, assignments=SMALL[:1] if task == "joists" else [], team=Team(GPU))


def test_a_missing_or_unknown_device_gets_one_line(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SkitterError, match=r"^--device cuda: this torch .* or leave out --device$"):
        find_device("cuda", 0)
    with pytest.raises(SkitterError, match="choose cpu or cuda"):
        find_device("gpu", 0)
