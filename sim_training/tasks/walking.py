"""The environment in which a gait learns to walk, on any engine."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from tensordict import TensorDict
from torch import Tensor

from hal.description import Payload, Robot, Span
from hal.settings import Settings
from sim_training.gaits.gait import Gait
from sim_training.physics import make_engine, rows
from sim_training.physics.engine import Engine, diverged, send_moves, stand, standard_table
from sim_training.symmetry import Mirror
from sim_training.tasks import rewards
from sim_training.tasks.commands import Commander, CommandSettings
from sim_training.tasks.critic import TrueState
from sim_training.tasks.curriculum import CurriculumSettings, JoistCurriculum
from sim_training.tasks.environment import Environment
from sim_training.tasks.restart import Restart, upload
from sim_training.tasks.sensors import SensorSpans, SimulatedSensors
from sim_training.tasks.truth import TableTensors, Truth
from sim_training.worlds import WorldSpans, draw_world

if TYPE_CHECKING:
    from sim_training.physics.lanes.gpu import GpuLanes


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
    """Its public tensors, and those of its parts, are its state; a checkpoint holds them all.

    A tick never waits for the device. Whatever an episode draws is drawn beforehand, for as many episodes as
    there are robots, and those that start take the next of these spares.
    """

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
        self.engine = self._make_engine(engine, robot.carrying(settings.payload))
        self._table = TableTensors(self.engine.table)
        self._rng = np.random.default_rng(seed)
        # A servo hears its move when the last byte of it has left the wire.
        places = np.argsort(np.argsort(robot.servo_ids)) + 1
        self._wire_delay = torch.tensor(places * robot.settings.move_wire_time, dtype=torch.float32)[:, None]
        self._ramp = self._tick * robot.settings.timed_moves
        self._terms = [name for name, weight in settings.rewards.items() if weight]
        self._weights = torch.tensor([settings.rewards[name] for name in self._terms])[:, None]
        self._earned, self._endings = torch.zeros(len(self._terms), count), torch.zeros(3)
        self._ticks_untallied = 0
        self._gaits = {"actor": gait}
        self._true_state = TrueState(gait, with_joists=settings.curriculum is not None)
        self._start_pose = gait.start_pose.cpu().numpy()
        self._drawn_worlds = standard_table(self.engine.robot, count)

        self.sensors = SimulatedSensors(
            settings.sensors, gait.inputs, count, self._tick, uneven=bool(settings.world.roughness)
        )
        self.commander = Commander(settings.commands, gait.command_limits, count, self._tick)
        self.curriculum = settings.curriculum and JoistCurriculum(settings.curriculum, count)
        self.recent = rewards.Recent(count, gait)
        self.episode_length_buf = torch.zeros(count, dtype=torch.long)
        self.state = torch.zeros(count, gait.state_size)
        self.write_delay, self.spare_delays, self.distance, self.asked_distance = torch.zeros(4, count)
        self.spare_worlds = torch.zeros(self._table.values.shape)
        self.spares_taken, self.diverged = torch.zeros(2, dtype=torch.long)
        self.ticks = torch.zeros((), dtype=torch.long, device="cpu")
        self.sent: Tensor | None = None
        """The last ticks' targets, newest first. Kept only if a move can be a whole tick late."""
        longest_wait = settings.world.servo.delay[1] + settings.write_delay[1] + self._wire_delay
        if ticks_late := int(self._ticks_late(longest_wait).max()):
            self.sent = torch.zeros(count, ticks_late + 1, len(robot.links))
        self.restart()

    def _make_engine(self, name: str, robot: Robot) -> Engine | GpuLanes:
        step_time = self._tick / self._physics_steps
        if self.device.type == "cpu":
            return make_engine(name, robot, self.num_envs, step_time)
        from sim_training.physics.lanes.gpu import GpuLanes

        return GpuLanes(robot, self.num_envs, step_time, self.device)

    def restart(self) -> None:
        """Start every robot afresh, keeping its level in the curriculum."""
        self.restart_alike(1)
        # Spread the ends of episodes over time.
        upload(self.episode_length_buf, self._rng.integers(self.max_episode_length, size=self.num_envs))

    def restart_alike(self, groups: int) -> None:
        """Start a whole episode for every robot. Each of the equal groups gets the same draw of worlds."""
        self._restock()
        picks = torch.arange(self.num_envs, device=self.device) % (self.num_envs // groups)
        self._reset(Restart(torch.ones_like(picks, dtype=torch.bool), picks))
        self._sense(torch.zeros_like(self._table.velocity))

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
        table, commander, ticks = self._table, self.commander, int(self.ticks)
        self.ticks += 1
        targets, self.state = self.gait.act(actions, self._observations["actor"], self.state)
        self._push(ticks)
        position, velocity = table.position.clone(), table.velocity.clone()
        self._move(targets)
        self.engine.step(self._physics_steps)
        self.engine.locate_feet()
        unsound = torch.as_tensor(diverged(self.engine.table))

        truth, travel = Truth(table, commander.heading), (table.position - position).div_(self._tick)
        reward = self._reward(
            rewards.Outcome(self.gait, truth, travel, commander.command, actions, self.recent), unsound
        )
        self.episode_length_buf += 1
        self.diverged += unsound.sum()

        heading_error = truth.attitude[:, 2]
        failed = (truth.fallen | (heading_error.abs() > self.settings.max_heading_error)) & ~unsound
        # Diverging is the engine's failure and not the policy's, so it is valued like running out of time.
        timed_out = ((self.episode_length_buf >= self.max_episode_length) | unsound) & ~failed
        restarting = done = failed | timed_out
        if self._ended is not None:
            restarting, done = self._ended, done & ~self._ended
            self._ended = done
        acceleration = (table.velocity - velocity).div_(self._tick)
        commander.advance(heading_error, ticks)
        if ticks % math.ceil(self.max_episode_length / 2) == 0:
            self._restock()
        turns = restarting.cumsum(0).add_(self.spares_taken).remainder_(self.num_envs)
        if restart := Restart(restarting, turns):
            self.spares_taken.copy_(turns[-1])
            self._finish(restarting, failed)
            self._reset(restart)
            restart.fill(acceleration)
        self._sense(acceleration)
        return self._observations, reward, done, {"time_outs": timed_out}

    def take_statistics(self) -> dict[str, float]:
        totals, (episodes, failures, distance) = self._earned.sum(1).tolist(), self._endings.tolist()
        for name, total in zip([*self._terms, "total"], [*totals, sum(totals)], strict=True):
            self.tally(f"reward/{name}", total, self.num_envs * self._ticks_untallied)
        self.tally("episode/speed", distance / self.settings.episode_seconds, round(episodes))
        self.tally("episode/failed", failures, round(episodes))
        self._earned.zero_()
        self._endings.zero_()
        self._ticks_untallied = 0
        figures = super().take_statistics() | {"episode/diverged": float(self.diverged)}
        if self.curriculum:
            figures["episode/joist_height"] = self._table.joist_height.mean().item()
        return figures

    def state_dict(self) -> dict[str, Any]:
        return {"tensors": self._tensors(), "rng": self._rng.bit_generator.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name, tensor in self._tensors().items():
            stored = saved["tensors"].get(name, tensor)  # Some are newer than the checkpoint.
            if name in ("table", "env.spare_worlds") and len(stored) < len(tensor):  # So may this row be.
                stored = torch.cat(
                    [stored[: rows.DAMPING], torch.zeros_like(stored[:1]), stored[rows.DAMPING :]]
                )
            tensor.copy_(stored)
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

    def _reward(self, outcome: rewards.Outcome, unsound: Tensor) -> Tensor:
        terms = torch.stack([rewards.TERMS[name](outcome) for name in self._terms])
        terms = terms.masked_fill_(unsound, 0) * self._weights
        self._earned += terms
        self._ticks_untallied += 1
        self.recent.remember(outcome)
        self.distance.add_(outcome.speed_as_asked.masked_fill(unsound, 0), alpha=self._tick)
        self.asked_distance.add_(outcome.asked_speed, alpha=self._tick)
        return terms.sum(0).mul_(self._tick)

    def _move(self, targets: Tensor) -> None:
        wait = (self.write_delay + self._table.delay + self._wire_delay).T
        if self.sent is not None:
            # An engine holds one unheard move for each servo, so whole ticks of delay are waited out here.
            self.sent, late = torch.cat([targets[:, None], self.sent[:, :-1]], 1), self._ticks_late(wait)
            targets = self.sent.gather(1, late.long()[:, None])[:, 0]
            wait.sub_(late, alpha=self._tick)
        send_moves(self._table, targets, wait, self._ramp)

    def _ticks_late(self, wait: Tensor) -> Tensor:
        return (wait + 0.501 * self.engine.step_time).div_(self._tick).floor_()

    def _push(self, ticks: int) -> None:
        """Robots take turns, so that the learner never sees them all pushed at once."""
        interval, speed = math.ceil(self.settings.push_interval / self._tick), self.settings.push_speed
        if speed:
            pushed = self._table.velocity[ticks % interval :: interval, :2]
            pushed += torch.empty_like(pushed).uniform_(-speed, speed)
            self.engine.place(np.arange(ticks % interval, self.num_envs, interval))

    def _finish(self, finished: Tensor, failed: Tensor) -> None:
        self._endings += torch.stack([finished, failed, self.distance * finished]).sum(1)
        if self.curriculum:
            # What a full episode would have asked for.
            asked = (
                self.asked_distance * (self.settings.episode_seconds / self._tick) / self.episode_length_buf
            )
            self.curriculum.grade(finished, self.distance / asked.clamp_(min=1e-5))

    def _restock(self) -> None:
        worlds, ids, rng = self._drawn_worlds, np.arange(self.num_envs), self._rng
        draw_world(worlds, ids, self.settings.world, rng)
        if self.curriculum:
            self.curriculum.restock(worlds, rng)
        stand(worlds, self.engine.robot, ids, self._start_pose)
        upload(self.spare_worlds, worlds.values)
        upload(self.spare_delays, rng.uniform(*self.settings.write_delay, self.num_envs))
        self.sensors.restock(rng)
        self.commander.restock(rng)

    def _reset(self, restart: Restart) -> None:
        restart.take(self._table.values, self.spare_worlds, axis=1)
        if self.curriculum:
            self.curriculum.lay_out(restart, self._table.joist_height)
        if restart.ids is not None:
            self.engine.rebuild(restart.ids.numpy())
        if self.sent is not None:
            restart.take(self.sent, self.gait.start_pose.expand_as(self.sent))
        restart.take(self.write_delay, self.spare_delays)
        self.sensors.reset(restart)
        self.commander.reset(restart)
        counters = self.episode_length_buf, self.distance, self.asked_distance
        for tensor in (self.state, *counters, *vars(self.recent).values()):
            restart.fill(tensor)

    def _sense(self, acceleration: Tensor) -> None:
        truth = Truth(self._table, self.commander.heading)
        self._readings = self.sensors.read(truth, acceleration)
        self._observe(truth)

    def _observe(self, truth: Truth | None = None) -> None:
        truth = truth or Truth(self._table, self.commander.heading)
        sensors = self._readings | {"command": self.commander.command}
        groups = {name: gait.observe(sensors, self.state) for name, gait in self._gaits.items()}
        if self.has_critic:
            groups["critic"] = self._true_state(truth, self.state, self.commander.command, self.recent)
        self._observations = TensorDict(groups, [self.num_envs])
