"""Tiny policy files, built straight from ONNX operators so that they owe nothing to our exporter."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hal.description import load_robot
from policies.metadata import sensor_sizes


def write_policy(
    path, *, made_for="spiderpi", inputs=("attitude",), swing=0.2, gain=0.0, nan_after=None, **metadata
):
    """Targets are stand + swing * sin(0.3 * ticks) + gain * (sum of all sensors); the state counts ticks.

    With `nan_after`, the targets turn to NaN once that many ticks have passed.
    Other keywords replace entries of the metadata.
    """
    robot = load_robot(made_for)
    joints = len(robot.joint_names)
    pose = np.array(metadata.get("start_pose", robot.pose("stand")))
    sizes = {name: sensor_sizes(joints)[name] for name in inputs} | {"state": 1}
    constants = {"pose": pose[None], "swing": swing, "gain": gain, "pace": 0.3, "one": 1.0, "zero": 0.0}
    constants["last"] = 1e30 if nan_after is None else nan_after - 0.5
    nodes = [
        helper.make_node("Add", ["state", "one"], ["next_state"]),
        helper.make_node("Mul", ["state", "pace"], ["phase"]),
        helper.make_node("Sin", ["phase"], ["wave"]),
        helper.make_node("Mul", ["wave", "swing"], ["offset"]),
        helper.make_node("Sub", ["last", "state"], ["left"]),
        helper.make_node("Sqrt", ["left"], ["root"]),
        helper.make_node("Mul", ["root", "zero"], ["poison"]),
        *(helper.make_node("ReduceSum", [name], [f"{name}_sum"]) for name in inputs),
        *(helper.make_node("Mul", [f"{name}_sum", "gain"], [f"{name}_term"]) for name in inputs),
        helper.make_node(
            "Sum", ["pose", "offset", "poison", *(f"{n}_term" for n in inputs)], ["joint_targets"]
        ),
    ]

    def tensors(sizes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, size]) for n, size in sizes.items()]

    graph = helper.make_graph(
        nodes,
        "test",
        tensors(sizes),
        tensors({"joint_targets": joints, "next_state": 1}),
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    check = {
        "inputs": {name: [0.0] * size for name, size in sizes.items()},
        "outputs": {"joint_targets": pose.tolist(), "next_state": [1.0]},
    }
    steerable = {"vx": [-0.2, 0.3], "vy": [-0.1, 0.1], "yaw_rate": [-0.5, 0.5]}
    defaults = {
        "format": 1,
        "robot": made_for,
        "joint_names": robot.joint_names,
        "rate_hz": robot.settings.rates_hz[0],
        "start_pose": pose.tolist(),
        "command_limits": steerable if "command" in inputs else {"vx": [0.4, 0.4]},
        "checks": [check],
    }
    helper.set_model_props(model, {"policy": json.dumps(defaults | metadata)})
    onnx.save(model, path)
    return path
