"""The environment in which a gait learns to walk, on any engine."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from hal.description import Span
from hal.settings import Settings
from sim_training.gaits.gait import Gait
from sim_training.physics import make_engine
from sim_training.tasks import rewards
from sim_training.tasks.critic import true_state
from sim_training.tasks.curriculum import CurriculumSettings, JoistCurriculum
from sim_training.tasks.imu import ImuSpans, SimulatedImu
from sim_training.tasks.truth import TableTensors, Truth
from sim_training.worlds import WorldSpans, draw_world

_FALLEN_TILT = math.radians(60)
_WARMING_TIME = 1.0  # s; a few strides


class WalkingSettings(Settings):
    robots: PositiveInt = 1024
    episode_seconds: PositiveFloat = 10.0
    max_heading_error: PositiveFloat = math.pi / 3
    """An episode ends there, or with a fall."""
    write_delay: Span = (0.001, 0.008)
    """Seconds from reading the IMU to the first byte of the moves; the wire's own time comes on top."""
    push_interval: PositiveFloat = 8.0
    """Mean seconds between pushes."""
    push_speed: NonNegativeFloat = 0.3
    """The most that a push adds along x or y, m/s."""
    world: WorldSpans
    imu: ImuSpans = ImuSpans()
    curriculum: CurriculumSettings = CurriculumSettings()
    rewards: dict[str, float]
    """Weights, by the name of the term."""

    @field_validator("rewards")
    @classmethod
    def _known_terms(cls, weights: dict[str, float]) -> dict[str, float]:
        if unknown := set(weights) - set(rewards.TERMS):
            raise ValueError(f"unknown term {min(unknown)!r}; use {', '.join(rewards.TERMS)}")
        return weights


class WalkingEnv(VecEnv):
    def __init__(self, gait: Gait, settings: WalkingSettings, engine: str, seed: int) -> None:
        robot, count = gait.robot, settings.robots
        self.gait, self.cfg, self.device = gait, settings, "cpu"
        self.num_envs, self.num_actions = count, gait.action_size
        self._settings = settings
        self._tick = 1 / gait.rate_hz
        self._physics_steps = math.ceil(self._tick / robot.settings.physics_step - 1e-6)
        self.max_episode_length = round(settings.episode_seconds * gait.rate_hz)
        self.engine = make_engine(engine, robot, count, self._tick / self._physics_steps)
        self._table = TableTensors(self.engine.table)
        self._rng = np.random.default_rng(seed)
        # A servo hears its move when the last byte of it has left the wire.
        self._wire_delay = (np.argsort(np.argsort(robot.servo_ids)) + 1) * robot.settings.move_wire_time
        self._terms = [name for name, weight in settings.rewards.items() if weight]
        self._weights = torch.tensor([settings.rewards[name] for name in self._terms])
        self._totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])

        self.imu = SimulatedImu(settings.imu, count, self._tick)
        self.curriculum = JoistCurriculum(settings.curriculum, count)
        self.episode_length_buf = torch.zeros(count, dtype=torch.long)
        self.state = torch.zeros(count, gait.state_size)
        self.last_action = torch.zeros(count, gait.action_size)
        self.warmth = torch.zeros(gait.joints, count).T
        self.command = torch.tensor([gait.command_limits.vx[1], 0.0, 0.0]).repeat(count, 1)
        self.heading, self.write_delay, self.distance = torch.zeros(3, count)
        self.diverged = torch.zeros((), dtype=torch.long)
        """How many robots the physics has lost so far."""

        self._reset(np.arange(count))
        # Spread the ends of episodes over time.
        self.episode_length_buf[:] = torch.from_numpy(self._rng.integers(self.max_episode_length, size=count))
        self._observe()

    def get_observations(self) -> TensorDict:
        return TensorDict({"actor": self.features, "critic": self.critic_features}, [self.num_envs])

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict]:
        targets, self.state = self.gait.act(actions, self.features, self.state)
        self._push()
        before = self._table.position.clone()
        self.engine.move(targets.numpy(), self.write_delay.numpy()[:, None] + self._wire_delay, self._tick)
        self.engine.step(self._physics_steps)
        diverged = torch.from_numpy(self.engine.diverged())

        truth = Truth(self._table, self.heading)
        velocity = truth.along_heading(self._table.position - before) / self._tick
        self.warmth.lerp_(self._table.load_squared, self._tick / _WARMING_TIME)
        outcome = rewards.Outcome(truth, velocity, self.command, actions, self.last_action, self.warmth)
        terms = torch.stack([rewards.TERMS[name](outcome) for name in self._terms])
        terms = torch.where(diverged, 0.0, terms) * self._weights[:, None]
        self.last_action = actions.clone()
        self.distance += torch.where(diverged, 0.0, velocity[:, 0] * self._tick)
        self.episode_length_buf += 1

        lost = truth.attitude[:, 2].abs() > self._settings.max_heading_error
        failed = ((truth.up[:, 2] < math.cos(_FALLEN_TILT)) | lost) & ~diverged
        # Diverging is the engine's failure and not the policy's, so it is valued like running out of time.
        timed_out = ((self.episode_length_buf >= self.max_episode_length) | diverged) & ~failed
        done = failed | timed_out
        self.diverged += diverged.sum()
        for name, total in zip(self._terms, terms.sum(1).tolist(), strict=True):
            self._tally(f"reward/{name}", total, self.num_envs)
        if len(ids := np.flatnonzero(done.numpy())):
            self._finish(ids, int(failed.sum()))
        self._observe()
        return self.get_observations(), terms.sum(0) * self._tick, done, {"time_outs": timed_out}

    def take_statistics(self) -> dict[str, float]:
        """Means since the last call."""
        means = {name: total / count for name, (total, count) in self._totals.items()}
        self._totals.clear()
        means["reward/total"] = sum(mean for name, mean in means.items() if name.startswith("reward/"))
        return means | {
            "episode/joist_height": self._table.joist_height.mean().item(),
            "episode/diverged": int(self.diverged),
        }

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": self._tensors(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(saved["tensors"][name])
        self._rng.bit_generator.state = saved["rng"]
        self.engine.rebuild(np.arange(self.num_envs))

    def _tensors(self) -> dict[str, Tensor]:
        owners = {"env": self, "imu": self.imu, "curriculum": self.curriculum}
        return {"table": self._table.values} | {
            f"{prefix}.{name}": value
            for prefix, owner in owners.items()
            for name, value in vars(owner).items()
            if isinstance(value, Tensor) and not name.startswith("_")
        }

    def _tally(self, name: str, total: float, count: int) -> None:
        self._totals[name][0] += total
        self._totals[name][1] += count

    def _push(self) -> None:
        settings = self._settings
        ids = np.flatnonzero(self._rng.random(self.num_envs) < self._tick / settings.push_interval)
        self.engine.push(
            ids, self._rng.uniform(-1, 1, (len(ids), 3)) * (settings.push_speed, settings.push_speed, 0)
        )

    def _finish(self, ids: np.ndarray, failures: int) -> None:
        pace = self.distance.numpy()[ids] / self._settings.episode_seconds
        self._tally("episode/speed", float(pace.sum()), len(ids))
        self._tally("episode/failed", failures, len(ids))
        self.curriculum.grade(ids, pace, self._rng)
        self._reset(ids)

    def _reset(self, ids: np.ndarray) -> None:
        draw_world(self.engine.table, ids, self._settings.world, self._rng)
        self.curriculum.lay_out(self.engine.table, ids, self._rng)
        self.engine.reset(ids, self.gait.start_pose.numpy())
        self.imu.reset(ids, self._rng)
        self.write_delay.numpy()[ids] = self._rng.uniform(*self._settings.write_delay, len(ids))
        for tensor in (self.state, self.last_action, self.warmth, self.episode_length_buf, self.distance):
            tensor.numpy()[ids] = 0

    def _observe(self) -> None:
        self.engine.locate_feet()
        truth = Truth(self._table, self.heading)
        self.features = self.gait.observe(self.imu.read(truth) | {"command": self.command}, self.state)
        self.critic_features = true_state(truth, self.gait, self.state)
