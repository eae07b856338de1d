"""Join a gait to its network, and write the two as one policy file."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from policies.metadata import FORMAT, METADATA_KEY, OUTPUTS, CheckPair, Metadata, sensor_sizes
from policies.policy import Policy
from sim_training.gaits.gait import Gait
from sim_training.networks import Network

# The oldest versions that the exporter writes: a Pi's runtime may be older than ours.
_OPSET, _IR_VERSION = 18, 8
_CHECK_TICKS = (0, 3, 11)


class WholePolicy(nn.Module):
    """Takes the gait's sensors in order, and then the state: the gait's, followed by the network's."""

    def __init__(self, gait: Gait, network: Network) -> None:
        super().__init__()
        self.gait, self.network = gait, network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        *sensors, state = inputs
        state, memory = state[:, : self.gait.state_size], state[:, self.gait.state_size :]
        features = self.gait.observe(dict(zip(self.gait.inputs, sensors, strict=True)), state)
        action, memory = self.network(features, memory)
        targets, state = self.gait.act(action, features, state)
        return targets, torch.cat([state, memory], dim=1)


def export_policy(gait: Gait, network: Network, path: Path, training: dict[str, Any]) -> Path:
    """Nothing replaces `path` until the new file has loaded and matched torch on its check pairs."""
    with _evaluating(WholePolicy(gait, network)) as whole:
        checks = _check_pairs(whole)
        example = tuple(torch.tensor([values]) for values in checks[-1].inputs.values())
        model = _to_onnx(whole, example, list(checks[-1].inputs))
    metadata = Metadata(
        format=FORMAT,
        robot=gait.robot.name,
        joint_names=gait.robot.joint_names,
        rate_hz=gait.rate_hz,
        start_pose=tuple(_rounded(gait.start_pose)),
        command_limits=gait.command_limits,
        description=gait.robot.description,
        payload=gait.payload,
        training=training,
        checks=checks,
    )
    onnx.helper.set_model_props(model, {METADATA_KEY: metadata.model_dump_json()})
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(model.SerializeToString())
    Policy(draft, gait.robot)
    return draft.replace(path)


@contextmanager
def _evaluating(whole: WholePolicy) -> Iterator[WholePolicy]:
    """Learning may go on afterwards, and rsl-rl-lib's normalisers learn only in training mode."""
    modes = {module: module.training for module in whole.modules()}
    try:
        yield whole.eval()
    finally:
        for module, training in modes.items():
            module.training = training


def _to_onnx(whole: WholePolicy, example: tuple[Tensor, ...], names: list[str]) -> onnx.ModelProto:
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            whole,
            example,
            input_names=names,
            output_names=OUTPUTS,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = _IR_VERSION
    # The exporter's notes hold stack traces, with the paths of the machine that trained the policy.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return model


@torch.no_grad()
def _check_pairs(whole: WholePolicy) -> list[CheckPair]:
    """From a short run on random readings, so that the memory is checked too."""
    gait, generator = whole.gait, torch.Generator().manual_seed(0)
    sizes, state, pairs = (
        sensor_sizes(gait.joints),
        torch.zeros(1, gait.state_size + whole.network.memory_size),
        [],
    )
    for tick in range(_CHECK_TICKS[-1] + 1):
        inputs = {name: 0.1 * torch.randn(1, sizes[name], generator=generator) for name in gait.inputs}
        inputs["state"] = state
        outputs = dict(zip(OUTPUTS, whole(*inputs.values()), strict=True))
        state = outputs["next_state"]
        if tick in _CHECK_TICKS:
            given, expected = ({name: _rounded(v) for name, v in side.items()} for side in (inputs, outputs))
            pairs.append(CheckPair(inputs=given, outputs=expected))
    return pairs


def _rounded(tensor: Tensor) -> list[float]:
    return [round(value, 7) for value in tensor.flatten().tolist()]
