"""`--device cuda` through NVIDIA's driver. Skipped on a machine with no GPU."""

import numpy as np
import pytest
import torch

from policies.policy import Policy
from sim_training.devices import CPU
from sim_training.run import Budget, Run
from sim_training.team import Team
from tests.sim_training.test_lanes_targets import tumbling

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = torch.device("cuda", 0)
SMALL = ["env.robots=64", "ppo.rollout_ticks=8", "env.episode_seconds=0.4"]
UPDATE = 64 * 8


@pytest.mark.parametrize("name", ["spiderpi", "minipupper2"])
def test_the_kernel_matches_the_cpus(name):
    from sim_training.physics.lanes.gpu import GpuLanes

    here = tumbling(name, 37)
    there = GpuLanes(here.robot, here.count, here.step_time, GPU)
    there.table.values[:] = torch.from_numpy(here.table.values)
    here.step(8)
    there.step(8)
    assert here.table.foot_force.any() and here.table.limb_force.any() and here.table.trunk_force.any()
    np.testing.assert_allclose(there.table.values.cpu(), here.table.values, rtol=2e-3, atol=2e-3)
    assert not there.table.padded[:, here.count :].any()


@pytest.mark.parametrize(
    ("task", "changes"), [("attic", ["ppo.optimiser=soap"]), ("walk", []), ("pf-rt-b", [])]
)
def test_a_run_learns_there_and_carries_on_there_and_on_the_cpu(task, changes, tmp_path):
    for updates, device in enumerate([GPU, GPU, CPU, GPU], 1):
        run = Run(tmp_path, task, assignments=SMALL + changes, team=Team(device))
        (figures,) = run.train(Budget(steps=updates * UPDATE))
        assert figures["episode/diverged"] == 0
    assert Policy(run.export()[0]).metadata.training["device"] == "cuda"
