"""Start a run from an exported policy. Its file alone gives the actor's weights and its settings."""

import operator
from typing import Any, Protocol, runtime_checkable

import onnx
import torch
from onnx.numpy_helper import to_array
from rsl_rl.modules import EmpiricalNormalization
from torch import Tensor

from hal.errors import SkitterError
from hal.settings import changed, validate
from policies.metadata import sensor_sizes
from policies.policy import CHECK_TOLERANCE, Policy
from sim_training.checkpoint import upgraded
from sim_training.export import WholePolicy
from sim_training.gaits.gait import Gait
from sim_training.networks import Network, widen
from sim_training.tasks.task import Task

_ACTOR_SHAPE = ("actor_layers", "lstm_size", "activation")
_PROVING_ROBOTS = 4
_MOST_DEFAULT_STEPS = 5_000_000
_PREFIX = "network."
_SETTLED_COUNT = 10**12
"""Readings that a restored normaliser claims to have seen, so that new ones do not shift it."""


@runtime_checkable
class Tunable(Protocol):
    """A learner that can start from a policy."""

    def start_from(self, donor: Donor) -> None: ...


class Donor:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._training = policy.metadata.training
        self._settings: dict[str, Any] = upgraded(self._training.get("settings") or {})
        self._proven: Network | None = None
        """The first network that was given its weights, and acted as it does."""
        if not self._settings:
            raise self._error("it does not say how it was trained; give one that skitter train wrote")

    def adapt(self, task_name: str, task: Task) -> Task:
        """Its own task takes all of its settings. Another takes those of its gait and its actor's shape."""
        source = f"--from {self.policy.path}"
        if self._training.get("task") == task_name:
            if plugins := self._training.get("plugins"):
                source += f", trained with --plugin {' and '.join(plugins)}"
            task = validate(
                type(task), self._settings, f"{source}: its settings are not today's {task_name}'s"
            )
        else:
            taken = {
                name: {
                    key: value
                    for key, value in section.items()
                    if name == "gait" or key in (*_ACTOR_SHAPE, "symmetric")
                }
                for name, section in self._settings.items()
                if isinstance(section, dict) and getattr(task, name, None) is not None
            }
            try:
                task = changed(task, taken, source)
            except SkitterError:
                raise self._foreign() from None
        self._unchanged = task
        return task

    def soften(self, task: Task) -> Task:
        """The learner's settings for a gentle start."""
        gentler = {name: part.for_tuning() for name, part in task if hasattr(part, "for_tuning")}
        if "ppo" in gentler and (noise := self._training.get("noise")):
            gentler["ppo"] = changed(gentler["ppo"], {"initial_noise": noise}, f"--from {self.policy.path}")
        return task.model_copy(
            update=gentler | {"default_steps": min(task.default_steps, _MOST_DEFAULT_STEPS)}
        )

    def start(self, learner: object, task: Task, engine: str) -> None:
        """The user's changes may rightly alter the gait, so a small learner without them proves the fit."""
        if not isinstance(learner, Tunable):
            raise self._error("this task trains no policy's network, so it has nothing to fine-tune")
        for name, part in self._unchanged:
            for key in _ACTOR_SHAPE:
                if hasattr(part, key) and not _fits(name, key, part, getattr(task, name)):
                    wider = ", or to be wider" * _may_widen(name, key, part)
                    raise self._error(f"its weights need {name}.{key} to stay {getattr(part, key)}{wider}")
        fewest = getattr(getattr(self._unchanged, "ars", None), "candidates", _PROVING_ROBOTS)
        trial: Any = self._unchanged.with_robots(fewest).make_learner(engine, 0)
        trial.start_from(self)
        learner.start_from(self)

    @torch.no_grad()
    def load(self, gait: Gait, network: Network) -> None:
        """Give `network` its weights. The first time, gait and network must then act as the policy does."""
        if self._proven and _differ_only_inside(network, self._proven):
            return widen(self._proven, network)
        if not self._proven and gait.robot.name != self.policy.robot.name:
            raise self._error(f"it is for {self.policy.robot.name}, and this task for {gait.robot.name}")
        graph = onnx.load_from_string(self.policy.content).graph
        constants = {part.name: part for part in graph.initializer}

        def constant(name: str, like: Tensor) -> Tensor:
            if name not in constants or tuple(constants[name].dims) != like.shape:
                found = tuple(constants[name].dims) if name in constants else "missing"
                raise self._error(
                    f"its network does not fit this run's ({name} is {found}, not {tuple(like.shape)}); "
                    f"it was trained by {self._training.get('task')}, for {self.policy.robot.name}"
                )
            return torch.tensor(to_array(constants.pop(name)))

        for name, parameter in network.named_parameters():
            parameter.copy_(constant(_PREFIX + name, parameter))
        for name, module in network.named_modules():
            if isinstance(module, EmpiricalNormalization):
                mean = f"{_PREFIX}{name}._mean"
                module._mean.copy_(constant(mean, module._mean))
                module._std.copy_(constant(_divisor_after(graph, mean), module._std) - module.eps)
                module._var.copy_(module._std.square())
                module.count.fill_(_SETTLED_COUNT)
        if any(name.startswith(_PREFIX) and "weight" in name for name in constants):
            raise self._foreign()
        if not self._proven and not self._acts_alike(WholePolicy(gait, network)):
            raise self._foreign()
        self._proven = self._proven or network

    def _acts_alike(self, whole: WholePolicy) -> bool:
        """A gait may read more than the policy does: zeros stand in for that."""
        sizes = sensor_sizes(whole.gait.joints) | {"state": whole.gait.state_size + whole.network.memory_size}
        if self.policy.state_size != sizes["state"]:
            return False
        for pair in self.policy.metadata.checks:
            inputs = (pair.inputs.get(name, [0.0] * sizes[name]) for name in (*whole.gait.inputs, "state"))
            targets, _ = whole(*(torch.tensor([values]) for values in inputs))
            if not torch.allclose(
                targets[0], torch.tensor(pair.outputs["joint_targets"]), atol=CHECK_TOLERANCE
            ):
                return False
        return True

    def _foreign(self) -> SkitterError:
        return self._error(
            f"its gait or network is not this run's; it was trained by {self._training.get('task')}"
        )

    def _error(self, cause: str) -> SkitterError:
        return SkitterError(f"--from {self.policy.path}: {cause}")


def _differ_only_inside(*networks: Network) -> bool:
    """In the width of hidden layers, and not in what goes in or comes out."""
    one, other = ([parameter.shape for parameter in network.parameters()] for network in networks)
    return one != other and (one[0][1:], one[-1]) == (other[0][1:], other[-1])


def _may_widen(section: str, key: str, settings: Any) -> bool:
    return (section, key) == ("ppo", "actor_layers") and not settings.lstm_size


def _fits(section: str, key: str, old_settings: Any, new_settings: Any) -> bool:
    old, new = getattr(old_settings, key), getattr(new_settings, key, None)
    if _may_widen(section, key, old_settings) and new and len(old) == len(new):
        return all(map(operator.le, old, new, strict=True))
    return bool(old == new)


def _divisor_after(graph: onnx.GraphProto, mean: str) -> str:
    """The exporter folds a normaliser's spread into a constant that has no telling name."""
    centred = {node.output[0] for node in graph.node if mean in node.input}
    return next(
        (node.input[1] for node in graph.node if node.op_type == "Div" and node.input[0] in centred), ""
    )
