"""The environment in which a gait learns to walk, on any engine."""

import math
from typing import Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from tensordict import TensorDict
from torch import Tensor

from hal.description import Payload, Span
from hal.settings import Settings
from sim_training.gaits.gait import Gait
from sim_training.physics import make_engine
from sim_training.symmetry import Mirror
from sim_training.tasks import rewards
from sim_training.tasks.commands import Commander, CommandSettings
from sim_training.tasks.critic import true_state
from sim_training.tasks.curriculum import CurriculumSettings, JoistCurriculum
from sim_training.tasks.environment import Environment
from sim_training.tasks.sensors import SensorSpans, SimulatedSensors
from sim_training.tasks.truth import TableTensors, Truth
from sim_training.worlds import WorldSpans, draw_world


class WalkingSettings(Settings):
    robots: PositiveInt = 1024
    episode_seconds: PositiveFloat = 10.0
    max_heading_error: PositiveFloat = math.pi / 3
    """An episode ends there, or with a fall. From pi up, any heading is allowed."""
    write_delay: Span = (0.001, 0.012)
    """Seconds from reading the IMU to the first byte of the moves; the wire's own time comes on top."""
    push_interval: PositiveFloat = 8.0
    push_speed: NonNegativeFloat = 0.3
    """The most that a push adds along x or y, m/s."""
    world: WorldSpans
    payload: Payload = Payload()
    """Always carried. `world.payload` comes on top."""
    sensors: SensorSpans = SensorSpans()
    commands: CommandSettings = CommandSettings()
    curriculum: CurriculumSettings | None = None
    """None for a bare floor."""
    rewards: dict[str, float]
    """Weights, by the name of the term."""

    @field_validator("rewards")
    @classmethod
    def _known_terms(cls, weights: dict[str, float]) -> dict[str, float]:
        if unknown := set(weights) - set(rewards.TERMS):
            raise ValueError(f"unknown term {min(unknown)!r}; use {', '.join(rewards.TERMS)}")
        if not any(weights.values()):
            raise ValueError("give at least one term a weight")
        return weights


class WalkingEnv(Environment):
    """Its public tensors, and those of its parts, are its state; a checkpoint holds them all."""

    has_critic = True
    """A learner that has none saves the cost of its observations."""
    _ended: Tensor | None = None

    def __init__(self, gait: Gait, settings: WalkingSettings, engine: str, seed: int) -> None:
        robot, count = gait.robot, settings.robots
        super().__init__(count, gait.action_size)
        self.gait, self.settings, gait.payload = gait, settings, settings.payload
        self._tick = 1 / gait.rate_hz
        self._physics_steps = math.ceil(self._tick / robot.settings.physics_step - 1e-6)
        self.max_episode_length = math.ceil(settings.episode_seconds * gait.rate_hz)
        self.engine = make_engine(
            engine, robot.carrying(settings.payload), count, self._tick / self._physics_steps
        )
        self._table = TableTensors(self.engine.table)
        self._rng = np.random.default_rng(seed)
        # A servo hears its move when the last byte of it has left the wire.
        self._wire_delay = (np.argsort(np.argsort(robot.servo_ids)) + 1) * robot.settings.move_wire_time
        self._ramp = self._tick * robot.settings.timed_moves
        self._terms = [name for name, weight in settings.rewards.items() if weight]
        self._weights = torch.tensor([settings.rewards[name] for name in self._terms])
        self._gaits = {"actor": gait}

        self.sensors = SimulatedSensors(settings.sensors, gait.inputs, count, self._tick)
        self.commander = Commander(settings.commands, gait.command_limits, count, self._tick)
        self.curriculum = settings.curriculum and JoistCurriculum(settings.curriculum, count)
        self.recent = rewards.Recent(count, gait)
        self.episode_length_buf = torch.zeros(count, dtype=torch.long)
        self.state = torch.zeros(count, gait.state_size)
        self.write_delay, self.distance, self.asked_distance = torch.zeros(3, count)
        self.ticks, self.diverged = torch.zeros(2, dtype=torch.long)
        self.sent: Tensor | None = None
        """The last ticks' targets, newest first. Kept only if a move can be a whole tick late."""
        longest_wait = settings.world.servo.delay[1] + settings.write_delay[1] + self._wire_delay
        if ticks_late := self._ticks_late(longest_wait).max():
            self.sent = torch.zeros(count, ticks_late + 1, len(robot.links))
        self.restart()

    def restart(self) -> None:
        """Start every robot afresh, keeping its level in the curriculum."""
        self._reset(np.arange(self.num_envs))
        # Spread the ends of episodes over time.
        ages = self._rng.integers(self.max_episode_length, size=self.num_envs)
        self.episode_length_buf[:] = torch.from_numpy(ages)
        self._sense(torch.zeros(self.num_envs, 3))

    def restart_alike(self, groups: int) -> None:
        """Start a whole episode for every robot. Each of the equal groups gets the same draw of worlds."""
        draw = self._rng.bit_generator.state
        for ids in np.split(np.arange(self.num_envs), groups):
            self._rng.bit_generator.state = draw
            self._reset(ids)
        self._sense(torch.zeros(self.num_envs, 3))

    def show_endings(self) -> None:
        self.episode_length_buf.zero_()
        self._ended = torch.zeros_like(self.episode_length_buf, dtype=torch.bool)

    def skip_easy_levels(self) -> None:
        """For a policy that walks already: on low joists alone it would forget the high ones."""
        if self.curriculum:
            self.curriculum.skip_easy_levels()
            self.restart()

    def close(self) -> None:
        self.engine.close()

    def watch(self, name: str, gait: Gait | None) -> None:
        """Add, or with None remove, the features of a gait that senses no more than the acting one."""
        self._gaits = {key: value for key, value in (self._gaits | {name: gait}).items() if value}
        self._observe()

    def mirrors(self) -> tuple[Mirror, Mirror]:
        return self.gait.mirrors()

    def get_observations(self) -> TensorDict:
        return self._observations

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict]:
        table, commander = self._table, self.commander
        targets, self.state = self.gait.act(actions, self._observations["actor"], self.state)
        self._push()
        position, velocity = table.position.clone(), table.velocity.clone()
        self._move(targets.numpy())
        self.engine.step(self._physics_steps)
        self.engine.locate_feet()
        diverged = torch.from_numpy(self.engine.diverged())

        truth, travel = Truth(table, commander.heading), (table.position - position) / self._tick
        outcome = rewards.Outcome(self.gait, truth, travel, commander.command, actions, self.recent)
        terms = torch.stack([rewards.TERMS[name](outcome) for name in self._terms])
        terms = torch.where(diverged, 0.0, terms) * self._weights[:, None]
        self.recent.remember(outcome)
        self.distance += torch.where(diverged, 0.0, outcome.speed_as_asked * self._tick)
        self.asked_distance += outcome.asked_speed * self._tick
        self.episode_length_buf += 1
        self.diverged += diverged.sum()
        self._tally_step(terms)

        lost = truth.attitude[:, 2].abs() > self.settings.max_heading_error
        failed = (truth.fallen | lost) & ~diverged
        # Diverging is the engine's failure and not the policy's, so it is valued like running out of time.
        timed_out = ((self.episode_length_buf >= self.max_episode_length) | diverged) & ~failed
        done = failed | timed_out
        restarting = done
        if self._ended is not None:
            restarting, done = self._ended, done & ~self._ended
            self._ended = done
        acceleration = torch.where(restarting[:, None], 0.0, table.velocity - velocity) / self._tick
        commander.advance(truth.attitude[:, 2], self._rng)
        if len(ids := np.flatnonzero(restarting.numpy())):
            self._finish(ids, int(failed.sum()))
        self._sense(acceleration)
        return self._observations, terms.sum(0) * self._tick, done, {"time_outs": timed_out}

    def take_statistics(self) -> dict[str, float]:
        figures = super().take_statistics() | {"episode/diverged": float(self.diverged)}
        if self.curriculum:
            figures["episode/joist_height"] = self._table.joist_height.mean().item()
        return figures

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": self._tensors(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(saved["tensors"].get(name, tensor))  # Some are newer than the checkpoint.
        self._rng.bit_generator.state = saved["rng"]
        self.engine.rebuild(np.arange(self.num_envs))
        self._observe()

    def _tensors(self) -> dict[str, Tensor]:
        parts = {"env": self} | {
            name: getattr(self, name) for name in ("sensors", "commander", "curriculum", "recent")
        }
        return {"table": self._table.values, **self._readings} | {
            f"{prefix}.{name}": value
            for prefix, part in parts.items()
            for name, value in (vars(part) if part else {}).items()
            if isinstance(value, Tensor) and not name.startswith("_")
        }

    def _tally_step(self, terms: Tensor) -> None:
        totals = terms.sum(1).tolist()
        for name, total in zip([*self._terms, "total"], [*totals, sum(totals)], strict=True):
            self.tally(f"reward/{name}", total, self.num_envs)

    def _move(self, targets: np.ndarray) -> None:
        delay = self.write_delay.numpy()[:, None] + self._wire_delay
        if self.sent is not None:
            # An engine holds one unheard move for each servo, so whole ticks of delay are waited out here.
            sent, late = self.sent.numpy(), self._ticks_late(delay + self.engine.table.delay[:, None])
            sent[:, 1:], sent[:, 0] = sent[:, :-1], targets
            targets, delay = np.take_along_axis(sent, late[:, None], 1)[:, 0], delay - late * self._tick
        self.engine.move(targets, delay, self._ramp)

    def _ticks_late(self, wait: np.ndarray) -> np.ndarray:
        return ((wait + 0.501 * self.engine.step_time) / self._tick).astype(int)

    def _push(self) -> None:
        """Robots take turns, so that the learner never sees them all pushed at once."""
        interval, speed = math.ceil(self.settings.push_interval / self._tick), self.settings.push_speed
        ids = np.arange(int(self.ticks) % interval, self.num_envs, interval)
        self.ticks += 1
        self.engine.push(ids, self._rng.uniform(-1, 1, (len(ids), 3)) * (speed, speed, 0))

    def _finish(self, ids: np.ndarray, failures: int) -> None:
        pace = self.distance.numpy()[ids] / self.settings.episode_seconds
        self.tally("episode/speed", float(pace.sum()), len(ids))
        self.tally("episode/failed", failures, len(ids))
        if self.curriculum:
            asked_pace = self.asked_distance.numpy()[ids] / (
                self.episode_length_buf.numpy()[ids] * self._tick
            )
            self.curriculum.grade(ids, pace / np.maximum(asked_pace, 1e-6), self._rng)
        self._reset(ids)

    def _reset(self, ids: np.ndarray) -> None:
        draw_world(self.engine.table, ids, self.settings.world, self._rng)
        if self.curriculum:
            self.curriculum.lay_out(self.engine.table, ids, self._rng)
        self.engine.reset(ids, self.gait.start_pose.numpy())
        if self.sent is not None:
            self.sent.numpy()[ids] = self.gait.start_pose.numpy()
        self.sensors.reset(ids, self._rng)
        self.commander.reset(ids, self._rng)
        self.write_delay.numpy()[ids] = self._rng.uniform(*self.settings.write_delay, len(ids))
        for tensor in (
            self.state,
            self.episode_length_buf,
            self.distance,
            self.asked_distance,
            *vars(self.recent).values(),
        ):
            tensor.numpy()[ids] = 0

    def _sense(self, acceleration: Tensor) -> None:
        truth = Truth(self._table, self.commander.heading)
        self._readings = self.sensors.read(truth, acceleration)
        self._observe(truth)

    def _observe(self, truth: Truth | None = None) -> None:
        truth = truth or Truth(self._table, self.commander.heading)
        sensors = self._readings | {"command": self.commander.command}
        groups = {name: gait.observe(sensors, self.state) for name, gait in self._gaits.items()}
        if self.has_critic:
            with_joists = self.curriculum is not None
            groups["critic"] = true_state(
                truth, self.gait, self.state, self.commander.command, self.recent, with_joists
            )
        self._observations = TensorDict(groups, [self.num_envs])
