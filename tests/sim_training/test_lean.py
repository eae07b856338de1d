"""The cheaper stand-ins, against the parts of torch and rsl-rl-lib that they replace."""

import pytest
import torch
from rsl_rl.modules.distribution import GaussianDistribution
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch.testing import assert_close

from sim_training.learners.lean import Elu, LeanGaussian, LeanStorage


def test_elu_and_its_gradient_are_torchs():
    values = torch.linspace(-30, 30, 600).view(20, 30).requires_grad_()
    results = [activation(values) for activation in (Elu(), torch.nn.ELU())]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().sum(), values) for result in results))


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_the_gaussian_is_rsl_rl_libs(mixed_precision):
    torch.manual_seed(0)
    means, actions, old_means = torch.randn(3, 4, 5, 3)
    old, results = (old_means, torch.tensor([0.3, 0.5, 2.0]).expand(4, 5, 3)), []
    for kind in (LeanGaussian, GaussianDistribution):
        gaussian = kind(3, std_type="log")
        gaussian.log_std_param.data = torch.tensor([-1.0, 0.0, 0.4])
        gaussian.update(means)
        with torch.autocast("cpu", enabled=mixed_precision):
            divergence = gaussian.kl_divergence(old, gaussian.params)
            figures = gaussian.log_prob(actions), gaussian.entropy, divergence
        results.append((figures, torch.autograd.grad(sum(figures[:2]).sum(), gaussian.log_std_param)))
    assert_close(*results)


@torch.no_grad()
def test_samples_have_the_gaussians_spread():
    torch.manual_seed(0)
    gaussian = LeanGaussian(2, init_std=0.5, std_type="log")
    gaussian.update(torch.full((20_000, 2), 3.0))
    assert_close(torch.std_mean(gaussian.sample()), (torch.tensor(0.5), torch.tensor(3.0)), atol=0.01, rtol=0)


def test_the_batches_are_rsl_rl_libs():
    def batches(kind):
        torch.manual_seed(0)
        storage = kind("rl", 6, 4, TensorDict({"actor": torch.zeros(6, 2)}, [6]), [3], "cpu")
        storage.distribution_params = (torch.randn(4, 6, 3),)
        for name in ("actions", "values", "returns", "advantages", "actions_log_prob"):
            getattr(storage, name).normal_()
        storage.observations["actor"].normal_()
        return [
            vars(batch) | {"observations": batch.observations["actor"]}
            for batch in storage.mini_batch_generator(3, 2)
        ]

    assert_close(batches(LeanStorage), batches(RolloutStorage))
