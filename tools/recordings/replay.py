"""`skitter replay`: run the policy on recorded inputs, and compare its targets with the recorded ones."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from controller.recording import Entry, Segment
from controller.recording_format import POLICY, TICK, Message
from hal.description import load_robot, robot_names
from hal.errors import SkitterError
from policies.policy import CHECK_TOLERANCE, Policy, load_policy


@dataclass
class Replay:
    steps: int = 0
    differing_steps: int = 0
    largest_difference: float = 0.0
    """rad, among the targets that are numbers."""
    worst_joint: str | None = None
    policies: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        return self.differing_steps == 0

    def __str__(self) -> str:
        verdict = "the same targets" if self.same else f"other targets on {self.differing_steps} of them"
        where = f", at {self.worst_joint}" if self.worst_joint else ""
        return (
            f"{self.steps} steps of {', '.join(self.policies)} give {verdict} "
            f"(largest difference {self.largest_difference:.2g} rad{where})"
        )

    def compare(self, targets: np.ndarray, logged: list[float | None], joint_names: Sequence[str]) -> None:
        self.steps += 1
        if targets.tolist() == logged:
            return
        recorded = np.array(logged, float)
        finite = np.isfinite(targets) & np.isfinite(recorded)
        difference = np.abs(np.where(finite, targets, 0.0) - np.where(finite, recorded, 0.0))
        largest = float(difference.max())
        if largest > CHECK_TOLERANCE or (np.isfinite(targets) != np.isfinite(recorded)).any():
            self.differing_steps += 1
        if largest > self.largest_difference:
            self.largest_difference, self.worst_joint = largest, joint_names[int(difference.argmax())]


def replay_log(segments: Sequence[Segment], substitute: str | None = None) -> Replay:
    result = Replay()
    robot = segments[0].header.get("robot")
    shipped = load_robot(robot) if robot in robot_names() else None
    other = load_policy(substitute, shipped) if substitute else None
    if other and robot and other.robot.name != robot:
        raise SkitterError(f"{substitute}: made for the robot {other.robot.name!r}, not for {robot}")
    tick: Entry | None = None
    stored: dict[str, Policy] = {}
    policy, memory = other, other.initial_state() if other else np.zeros(0)
    for segment in segments:
        for entry in segment.entries():
            if entry.topic == TICK:
                tick = entry
            if entry.topic != POLICY:
                continue
            step = entry.message
            if "memory" in step:
                if other is None and step["sha256"] not in stored:
                    stored[step["sha256"]] = _stored_policy(segment, step)
                policy = other or stored[step["sha256"]]
                if policy.name not in result.policies:
                    result.policies.append(policy.name)
                # Another policy cannot use this one's memory, but it starts afresh where this one did.
                if policy.sha256 == step["sha256"]:
                    memory = np.array(step["memory"], np.float32)
                elif not any(step["memory"]):
                    memory = policy.initial_state()
            assert policy is not None  # A segment's first step has memory.
            inputs = step["inputs"]
            if other and tick:  # It may read sensors that this one did not.
                sensed = tick.message
                inputs = {name: list(sensed[name].values()) for name in ("gyro", "accel", "command")} | inputs
            if missing := set(policy.inputs) - set(inputs):
                raise SkitterError(
                    f"{policy.name} reads {min(missing)!r}, which {segment.path} does not hold"
                )
            targets, memory = policy.step(inputs, memory)
            result.compare(targets, step["targets"], policy.robot.joint_names)
    if not result.steps:
        raise SkitterError(f"{segments[0].path}: no policy ran in this recording, so nothing can be replayed")
    return result


def _stored_policy(segment: Segment, step: Message) -> Policy:
    content = segment.policies.get(step["sha256"], b"")
    if hashlib.sha256(content).hexdigest() != step["sha256"]:
        raise SkitterError(
            f"{segment.path}: holds no intact copy of the policy {step['name']!r} "
            f"(SHA-256 {step['sha256'][:12]}); name its file with --policy"
        )
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        file.write(content)
        file.flush()
        policy = Policy(Path(file.name))
    policy.name = step["name"]
    return policy
