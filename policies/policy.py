"""Load, verify and step a policy file."""

import hashlib
import stat
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from hal.description import Robot, build_robot, load_robot, robot_names
from hal.documents import parse_json
from hal.errors import SkitterError
from hal.settings import validate
from policies.metadata import FORMAT, METADATA_KEY, OUTPUTS, Command, Metadata, sensor_sizes
from policies.names import TRAINED_NAME, policy_name, shipped_policies

MAX_MEGABYTES = 64
# Arm and x86 round differently; this is a quarter of a servo tick, and far above that difference.
CHECK_TOLERANCE = 1e-3


class PolicyError(SkitterError):
    pass


class Policy:
    """A verified policy. It holds no memory of its own, and its joint vectors are in the robot's order.

    Step it from one thread at a time: every call goes through the same buffers.
    """

    def __init__(self, path: Path, robot: Robot | None = None) -> None:
        self.path = path
        self.name = policy_name(path)
        self.content = self._read_file()
        """The bytes that were verified; the file may since have been replaced."""
        self.sha256 = hashlib.sha256(self.content).hexdigest()
        self._session = self._open(self.content)
        self.metadata = self._read_metadata()
        self.robot = self._match_robot(robot)
        self.rate_hz = self.metadata.rate_hz
        self.command_limits = self.metadata.command_limits

        self._to_robot_order = np.array([self.metadata.joint_names.index(n) for n in self.robot.joint_names])
        self._to_file_order = np.argsort(self._to_robot_order)
        self.start_pose = self._read_start_pose()
        sizes = self._read_input_sizes()
        self.state_size = sizes.pop("state")
        self.inputs = tuple(sizes)
        """The sensors that it reads."""
        self._bind(sizes)
        self._replay_checks()

    @property
    def top_command(self) -> Command:
        """Straight ahead, as fast as it goes."""
        return Command(vx=self.command_limits.vx[1])

    def initial_state(self) -> np.ndarray:
        return np.zeros(self.state_size, np.float32)

    def step(self, sensors: Mapping[str, ArrayLike], state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Joint targets and the next state. Vectors are flat; sensors that it does not read are ignored."""
        try:
            if "joint_pos" in self.inputs:
                sensors = {**sensors, "joint_pos": np.asarray(sensors["joint_pos"])[self._to_file_order]}
            targets, next_state = self._run(sensors, state)
        except KeyError as missing:
            raise self._error(f"it reads {', '.join(self.inputs)}, and was not given {missing}") from None
        return targets[self._to_robot_order], next_state.copy()

    def _run(self, sensors: Mapping[str, ArrayLike], state: ArrayLike) -> list[np.ndarray]:
        """The outputs last until the next call."""
        for name, buffer in self._given.items():
            value = np.asarray(state if name == "state" else sensors[name])
            if value.shape != buffer.shape:
                raise self._error(f"{name} takes {len(buffer)} values, not the shape {value.shape}")
            buffer[:] = value
        self._session.run_with_iobinding(self._binding)
        return self._outputs

    def _bind(self, sizes: dict[str, int]) -> None:
        """The runtime uses these arrays in place. That saves a third of a small policy's time."""
        self._given = {name: np.zeros(size, np.float32) for name, size in sizes.items()}
        self._given["state"] = self.initial_state()
        self._outputs = [np.zeros(len(self.robot.links), np.float32), self.initial_state()]
        self._binding = binding = self._session.io_binding()
        try:
            for name, buffer in self._given.items():
                binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(buffer[None]))
            for name, buffer in zip(OUTPUTS, self._outputs, strict=True):
                binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(buffer[None]))
        except Exception as error:
            raise self._error(
                f"it must take float32 and give {' and '.join(OUTPUTS)} ({_gist(error)})"
            ) from None

    def _error(self, cause: str) -> PolicyError:
        return PolicyError(f"{self.path}: {cause}")

    def _read_file(self) -> bytes:
        try:
            found = self.path.stat()
            if stat.S_ISDIR(found.st_mode) and (inside := self.path / f"{TRAINED_NAME}.onnx").exists():
                raise self._error(f"a folder; name its file, {inside}")
            # Reading a pipe or a device could take for ever, or all the robot's memory.
            if not stat.S_ISREG(found.st_mode):
                raise self._error("not a regular file")
            if found.st_size > MAX_MEGABYTES * 1e6:
                raise self._error(f"larger than {MAX_MEGABYTES} MB, the limit for a policy")
            return self.path.read_bytes()
        except OSError as error:
            raise self._error(error.strerror or "cannot be read") from None

    def _open(self, content: bytes) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # Failures reach us as exceptions.
        if not content:
            raise self._error("the file is empty; copy it again")
        try:
            # Its fallback would print a banner, and then try the same provider again.
            return onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            raise self._error(f"truncated, damaged or not an ONNX model ({_gist(error)})") from None

    def _read_metadata(self) -> Metadata:
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise self._error(f"no {METADATA_KEY!r} metadata: truncated, or not a skitter policy")
        try:
            data = parse_json(text, "metadata")
        except SkitterError as error:
            raise self._error(str(error)) from None
        except ValueError as error:
            raise self._error(f"its metadata is damaged ({error})") from None
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise self._error(f"policy format {data['format']!r}; this skitter reads format {FORMAT}")
        try:
            return validate(Metadata, data, "metadata")
        except SkitterError as error:
            raise self._error(str(error)) from None

    def _match_robot(self, robot: Robot | None) -> Robot:
        wanted = self.metadata.robot
        if self.metadata.description and not robot:
            robot = build_robot(self.metadata.description, self.path)
        allowed = [robot.name] if robot else robot_names()
        if wanted not in allowed:
            raise self._error(f"made for the robot {wanted!r}, not for {' or '.join(allowed)}")
        robot = robot or load_robot(wanted)
        if sorted(self.metadata.joint_names) != sorted(robot.joint_names):
            odd = set(self.metadata.joint_names) ^ set(robot.joint_names)
            raise self._error(
                f"its joint names are not {robot.name}'s ({min(odd, default='one is repeated')})"
            )
        return robot

    def _read_start_pose(self) -> np.ndarray:
        if len(self.metadata.start_pose) != len(self._to_robot_order):
            raise self._error("start_pose does not have one angle for each joint")
        pose = np.array(self.metadata.start_pose)[self._to_robot_order]
        excess = np.maximum(self.robot.lower - pose, pose - self.robot.upper)
        if excess.max() > CHECK_TOLERANCE:
            raise self._error(f"start_pose is beyond the limit of {self.robot.joint_names[excess.argmax()]}")
        return pose.clip(self.robot.lower, self.robot.upper)

    def _read_input_sizes(self) -> dict[str, int]:
        known = sensor_sizes(len(self.robot.links))
        sizes = {}
        for tensor in self._session.get_inputs():
            if tensor.name not in (*known, "state"):
                raise self._error(f"unknown input {tensor.name!r}; a policy may read {', '.join(known)}")
            size = tensor.shape[-1] if len(tensor.shape) == 2 else None
            if not isinstance(size, int) or size != known.get(tensor.name, size):
                expected = known.get(tensor.name, "a fixed size")
                raise self._error(f"input {tensor.name!r} has shape {tensor.shape}, not [1, {expected}]")
            sizes[tensor.name] = size
        if "state" not in sizes:
            raise self._error("it has no 'state' input")
        return sizes

    def _replay_checks(self) -> None:
        """Also warms the runtime up, so that the first tick is as quick as any other."""
        for number, pair in enumerate(self.metadata.checks, start=1):
            try:
                outputs = self._run(pair.inputs, pair.inputs["state"])
            except Exception as error:
                raise self._error(f"check pair {number} cannot run ({_gist(error)})") from None
            for name, got in zip(OUTPUTS, outputs, strict=True):
                wanted = np.array(pair.outputs.get(name, []))
                if wanted.shape != got.shape:
                    raise self._error(f"check pair {number} fails: {name} does not have {len(got)} values")
                if not np.allclose(got, wanted, rtol=CHECK_TOLERANCE, atol=CHECK_TOLERANCE):
                    raise self._error(
                        f"check pair {number} fails: {name} is off by {np.abs(got - wanted).max():.3g}, "
                        "so the file is damaged or this runtime computes it wrongly"
                    )


def _gist(error: Exception) -> str:
    return " ".join(str(error).split(" : ")[-1].split())


def untrained(robot: Robot) -> PolicyError:
    return PolicyError(f"no policy is shipped for {robot.name}; give --policy one from skitter train walk")


def load_policy(source: str | Path, robot: Robot | str | None = None) -> Policy:
    """Load a policy by its path, or a shipped one by its name. With `robot`, refuse another robot's."""
    path, robot = Path(source), load_robot(robot) if isinstance(robot, str) else robot
    if not path.suffix and len(path.parts) == 1 and not path.is_file():
        path = _find_shipped(path.name, robot)
    return Policy(path, robot)


def _find_shipped(name: str, robot: Robot | None) -> Path:
    shipped: dict[str, Path] = {}
    for owner in reversed([robot.name] if robot else robot_names()):
        shipped |= shipped_policies(owner)
    if name in shipped:
        return shipped[name]
    if robot and not shipped:
        raise untrained(robot)
    choices = ", ".join(shipped)
    if robot and (owners := [owner for owner in robot_names() if name in shipped_policies(owner)]):
        raise PolicyError(f"{name}: made for the robot {owners[0]!r}; {robot.name}'s policies are {choices}")
    raise PolicyError(f"{name}: no such file, and the shipped policies are {choices}")
