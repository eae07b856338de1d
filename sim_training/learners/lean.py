"""Cheaper stand-ins for the parts of rsl-rl-lib that cost a CPU most. They give the same results."""

import math
from collections.abc import Generator
from typing import Any, Literal

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules.distribution import GaussianDistribution
from rsl_rl.storage import RolloutStorage
from torch import Tensor, nn

Activation = Literal["elu", "hardswish", "relu"]


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        result = values.clamp(max=0).exp_().sub_(1).clamp_(min=values)
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.saved_tensors[0].clamp(max=0).add_(1).mul_(gradient)


class Elu(nn.ELU):
    """Torch's own calls `expm1`, which on a CPU costs as much as the layer's matrix product."""

    def forward(self, values: Tensor) -> Tensor:
        # Export traces a batch of one, and a policy file should hold one Elu operation, not four others.
        return super().forward(values) if values.is_cuda or len(values) == 1 else _Elu.apply(values)


def with_activation(model: MLPModel, name: Activation) -> MLPModel:
    for index in range(1, len(model.mlp), 2):
        model.mlp[index] = {"elu": Elu(), "hardswish": nn.Hardswish(), "relu": nn.ReLU(inplace=True)}[name]
    return model


class LeanGaussian(GaussianDistribution):
    """Its spread is the same for every robot, so logarithms are taken once, and not for each of them.

    Its sums are matrix products, which mixed precision must not round: PPO's ratio is their exponential.
    """

    def update(self, mlp_output: Tensor) -> None:
        self._mean = mlp_output.float()
        self._log_std = self.log_std_param.clamp(*self.log_std_range)
        self._std = self._log_std.exp()

    def sample(self) -> Tensor:
        # While it learns, rsl-rl-lib asks for a sample and drops it.
        if torch.is_grad_enabled():
            return self._mean
        return torch.randn_like(self._mean).mul_(self._std).add_(self._mean)

    @property
    def mean(self) -> Tensor:
        return self._mean

    @property
    def std(self) -> Tensor:
        return self._std.expand_as(self._mean)

    @property
    def entropy(self) -> Tensor:
        return (self._log_std + math.log(math.tau * math.e) / 2).sum().expand(self._mean.shape[:-1])

    @torch.autocast("cpu", enabled=False)
    def log_prob(self, outputs: Tensor) -> Tensor:
        constant = (self._log_std + math.log(math.tau) / 2).sum()
        return (outputs - self._mean).square() @ (-0.5 / self._std.square()) - constant

    @torch.autocast("cpu", enabled=False)
    def kl_divergence(self, old_params: tuple[Tensor, ...], new_params: tuple[Tensor, ...]) -> Tensor:
        (old_mean, old_std), (new_mean, new_std) = old_params, new_params
        first = (0,) * (old_std.dim() - 1)
        ratio = (old_std[first] / new_std[first]).square()
        return (old_mean - new_mean).square() @ (0.5 / new_std[first].square()) + (
            ratio - 1 - ratio.log()
        ).sum() / 2


class LeanStorage(RolloutStorage):
    def mini_batch_generator(
        self, num_mini_batches: int, num_epochs: int = 8
    ) -> Generator[RolloutStorage.Batch]:
        """Every epoch has the same batches, so they are gathered once."""
        order = torch.randperm(self.num_envs * self.num_transitions_per_env, device=self.device)
        batches = [self._batch(rows) for rows in order.tensor_split(num_mini_batches)]
        for _ in range(num_epochs):
            yield from batches

    def _batch(self, rows: Tensor) -> RolloutStorage.Batch:
        def gather(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, rows)

        return RolloutStorage.Batch(
            observations=self.observations.apply(gather, batch_size=[len(rows)]),
            actions=gather(self.actions),
            values=gather(self.values),
            advantages=gather(self.advantages),
            returns=gather(self.returns),
            old_actions_log_prob=gather(self.actions_log_prob),
            old_distribution_params=tuple(map(gather, self.distribution_params)),
        )
