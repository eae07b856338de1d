"""The installed policy, and the one before it. One small index names both, so a change is one rename."""

import fcntl
import json
import os
import re
import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from controller.client import Client, RequestRefused, Unreachable
from controller.config import Config
from controller.protocol import socket_path
from controller.scheduler import Scheduler
from hal.description import Robot, load_robot
from hal.errors import SkitterError
from hal.files import is_present, make_shared_folder, require_writable, write_atomically
from hal.settings import Settings, load_toml
from policies.metadata import sensor_sizes
from policies.names import policy_name, shipped_policies
from policies.policy import Policy, load_policy

TRIAL_TICKS = 100
TICK_SHARE = 0.25
"""Of a tick, the most that inference may take. The bus needs the rest."""
DIGEST = 12


class Index(Settings):
    """Each is a shipped policy's name, which follows upgrades, or a file under the index's folder."""

    current: str
    previous: str | None = None


class PolicyStore:
    def __init__(self, robot: Robot, config: Config) -> None:
        self._robot = robot
        self.folder = (config.state / "policies" / robot.name).absolute()
        self._index = self.folder / "installed.toml"

    def read(self) -> Index:
        if not is_present(self._index):
            return Index(current=self._robot.settings.default_policy)
        try:
            return load_toml(Index, self._index)
        except SkitterError as error:
            raise SkitterError(f"{error}; delete that file, and install a policy again") from None

    def load(self, entry: str) -> Policy:
        return Policy(shipped_policies(self._robot.name).get(entry, self.folder / entry), self._robot)

    def install(self, policy: Policy) -> Index:
        """Store the very bytes that were verified."""
        if not policy.name.isprintable():
            raise SkitterError(f"{policy.name!a} cannot be a policy's name; rename the file")
        shipped = policy.path == shipped_policies(self._robot.name).get(policy.name)
        entry = policy.name if shipped else f"{policy.sha256[:DIGEST]}/{policy.name}.onnx"
        with self._locked():
            old = self.read()
            # Installing twice, or over a damaged file, must not push the last good policy out.
            previous = old.current if entry != old.current and self._loads(old.current) else old.previous
            if not shipped:
                write_atomically(self.folder / entry, policy.content)
            return self._write(Index(current=entry, previous=previous))

    def roll_back(self) -> Index:
        with self._locked():
            old = self.read()
            if old.previous is None:
                raise SkitterError("there is no earlier policy; name one with skitter policy install")
            verify(self.load(old.previous))
            return self._write(Index(current=old.previous, previous=old.current))

    def _loads(self, entry: str) -> bool:
        with suppress(SkitterError):
            return bool(self.load(entry))
        return False

    def _write(self, index: Index) -> Index:
        entries = index.model_dump(exclude_none=True)
        lines = [f"{key} = {json.dumps(entry, ensure_ascii=False)}\n" for key, entry in entries.items()]
        write_atomically(self._index, "".join(lines).encode())
        kept = {Path(entry).parts[0] for entry in entries.values()}
        for folder in self.folder.iterdir():
            if re.fullmatch(f"[0-9a-f]{{{DIGEST}}}", folder.name) and folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)
        return index

    @contextmanager
    def _locked(self) -> Iterator[None]:
        require_writable(self.folder)
        make_shared_folder(self.folder)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def chosen_policy(robot: Robot, config: Config) -> Policy:
    """The config's, or else the installed one, or else the robot's default."""
    if config.policy:
        return load_policy(config.policy, robot)
    store = PolicyStore(robot, config)
    entry = store.read().current
    try:
        return store.load(entry)
    except SkitterError as error:
        raise SkitterError(f"{error}; run skitter policy rollback, or install it again") from None


def verify(policy: Policy) -> float:
    """Refuse what the controller would on hardware, and what fails here. Returns the seconds of a step."""
    Scheduler(policy.robot, policy, simulated=False)
    sensors = {name: np.zeros(size) for name, size in sensor_sizes(len(policy.robot.links)).items()}
    sensors |= {"accel": np.array([0, 0, 9.81]), "command": np.array(policy.top_command)}
    state, times = policy.initial_state(), []
    for tick in range(TRIAL_TICKS):
        began = time.thread_time()
        try:
            targets, state = policy.step(sensors, state)
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            raise SkitterError(f"{policy.path}: fails on tick {tick + 1}: {error}".splitlines()[0]) from None
        times.append(time.thread_time() - began)
        if not (np.isfinite(targets).all() and np.isfinite(state).all()):
            raise SkitterError(f"{policy.path}: gives NaN or infinity on tick {tick + 1}; train it again")
    if (seconds := statistics.median(times)) > (allowed := TICK_SHARE / policy.rate_hz):
        raise SkitterError(
            f"{policy.path}: a step takes {1000 * seconds:.1f} ms on this computer, "
            f"and may take {1000 * allowed:.1f}; train a smaller network"
        )
    return seconds


def name_of(entry: str) -> str:
    return policy_name(Path(entry)) if "/" in entry else entry


def change_policy(config: Config, socket: Path | None, source: str | Path | None) -> Iterator[str]:
    """Install `source`, or with None roll back, and tell a running controller. Yields what to print."""
    if config.policy:
        raise SkitterError(f"the config sets policy = {config.policy!r}, which would win; take that line out")
    robot = load_robot(config.robot)
    store, policy = PolicyStore(robot, config), None if source is None else load_policy(source, robot)
    if policy:
        seconds = verify(policy)
        yield f"{policy.name} suits this {robot.name}: {policy.rate_hz:g} Hz, {1000 * seconds:.2f} ms a step."
    with Client(socket_path(socket, config.socket)) as client:
        try:
            status = client.status()
        except Unreachable:
            status = {}
        running = status.get("robot") == robot.name
        if running and status["state"] == "walking":
            raise SkitterError("the robot is walking, so nothing was changed; stop it first")
        index = store.install(policy) if policy else store.roll_back()
        back = f" skitter policy rollback brings back {name_of(index.previous)}." if index.previous else ""
        yield f"Installed {name_of(index.current)}.{back}"
        if not running:
            yield "No controller answers; it takes this policy when it starts."
            return
        try:
            client.switch_policy(store.load(index.current).path)
        except (RequestRefused, Unreachable) as error:
            raise SkitterError(f"the controller did not switch ({error}); restart it") from None
        yield "The controller has switched to it. Nothing moved."
