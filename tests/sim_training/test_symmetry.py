import math

import pytest
import torch

from hal.errors import SkitterError
from hal.settings import override
from sim_training.export import WholePolicy
from sim_training.learners.ppo import network_of
from sim_training.tasks.catalogue import find_task


def learner(task, *settings):
    changed = override(find_task(task), ["env.robots=16", "ppo.symmetric=true", *settings])
    return changed.make_learner("lanes", 0)


def mirrored(name, value):
    """Worked out from the policy format's frames, and not from the gaits' own tables."""
    if name in ("joint_pos", "targets"):
        return value.roll(9, 1)
    if name == "command":
        return value * torch.tensor([1, -1, -1])
    if name == "heights":
        return value.view(1, 9, 9).flip(2).flatten(1)
    return value * torch.tensor([-1, 1, -1] if name in ("attitude", "gyro") else [1, -1, 1])


@pytest.mark.parametrize("task", ["joists", "attic", "pmtg", "pf-rt-p", "wp-ft-b"])
def test_after_learning_mirrored_sensors_give_mirrored_targets(task):
    torch.manual_seed(0)
    made = learner(task, f"ppo.optimiser={'soap' if task == 'attic' else 'adam'}")
    made.update(0)
    ppo = getattr(made, "_phase_one", made)
    gait, network = ppo.env.gait, network_of(ppo.actor)
    policy, sizes = WholePolicy(gait, network), {"joint_pos": 18, "heights": 81}
    state, other_state = torch.zeros(2, 1, gait.state_size + network.memory_size)
    if getattr(gait, "generator", None):
        other_state[0, 18] = math.pi
    elif task in ("joists", "attic"):
        other_state[0, -1] = 0.5  # Half a cycle later.
    for _ in range(5):
        sensors = {name: torch.rand(1, sizes.get(name, 3)) for name in gait.inputs}
        targets, state = policy(*sensors.values(), state)
        other, other_state = policy(*(mirrored(*item) for item in sensors.items()), other_state)
        torch.testing.assert_close(other, mirrored("targets", targets), atol=1e-5, rtol=0)
    assert (targets - other).abs().max() > 1e-3


def test_an_odd_layer_is_refused():
    with pytest.raises(SkitterError, match="even size, not 9"):
        learner("pmtg", "ppo.actor_layers=[9]")
