"""Train a teacher by PPO, then a student that senses less to think and act as the teacher does."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from rsl_rl.algorithms import Distillation
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor
from torch.nn.functional import mse_loss

from hal.settings import Settings
from sim_training.devices import learns_in_bf16, placement
from sim_training.export import export_policy
from sim_training.fine_tuning import Donor
from sim_training.gaits.gait import Gait
from sim_training.learners.learner import POLICY_FILE
from sim_training.learners.ppo import PpoSettings, WalkingPpo, make_actor, network_of
from sim_training.tasks.walking import WalkingEnv

TEACHER_FILE = "teacher.onnx"


class StudentSettings(Settings):
    share: float = Field(default=0.25, gt=0, lt=1)
    """Of the budget, at its end."""
    learning_rate: PositiveFloat = 2e-3
    """It falls to a tenth of this by the end of the budget."""
    epochs: PositiveInt = 2
    gradient_ticks: PositiveInt = 8
    """How far back through time each gradient reaches."""
    encoding_weight: NonNegativeFloat = 1.0


class _Encoded(torch.nn.Module):
    """An actor whose output is its encoding followed by its action, so that one loss can see both."""

    distribution = None

    def __init__(self, actor: MLPModel) -> None:
        super().__init__()
        self.actor = actor
        for name in ("reset", "get_hidden_state", "detach_hidden_state", "update_normalization"):
            setattr(self, name, getattr(actor, name))

    def forward(self, observations: TensorDict, stochastic_output: bool = False) -> Tensor:
        encoding = self.actor.get_latent(observations)
        return torch.cat([encoding.float(), self.actor.mlp(encoding).float()], dim=1)


def phase_two_loss(actions: int, encoding_weight: float) -> Callable[[Tensor, Tensor], Tensor]:
    """Kawawa-Beaudan's eq. 3.1, on outputs that end with `actions` values."""

    def loss(student: Tensor, teacher: Tensor) -> Tensor:
        encoding = mse_loss(student[:, :-actions], teacher[:, :-actions])
        return encoding_weight * encoding + mse_loss(student[:, -actions:], teacher[:, -actions:])

    return loss


class TwoPhase:
    """The two gaits differ only in what they sense: the student's features are zero where it cannot."""

    scales = True

    def __init__(
        self, env: WalkingEnv, student_gait: Gait, ppo: PpoSettings, settings: StudentSettings
    ) -> None:
        self.env, self._student_gait, self._settings = env, student_gait, settings
        self._ticks = max(ppo.rollout_ticks // settings.gradient_ticks, 1) * settings.gradient_ticks
        self._phase_one = WalkingPpo(env, ppo)
        self.steps_per_update = self._phase_one.steps_per_update
        self._started = False

        # rsl-rl-lib wants the student's observations to exist before it builds on them.
        env.watch("student", student_gait)
        self._student = make_actor(env, ppo, "student")
        outputs = self._student._get_latent_dim() + env.num_actions
        seen = env.get_observations().select("student")
        self._distillation = Distillation(
            _Encoded(self._student),
            _Encoded(self._phase_one.actor),
            RolloutStorage("distillation", env.num_envs, self._ticks, seen, [outputs], env.device),
            num_learning_epochs=settings.epochs,
            gradient_length=settings.gradient_ticks,
            max_grad_norm=1.0,
            use_mixed_precision=learns_in_bf16(env.device),
            **placement(env.device),
        )
        self._distillation.loss_fn = phase_two_loss(env.num_actions, settings.encoding_weight)
        env.watch("student", None)

    def update(self, progress: float) -> dict[str, float]:
        phase_progress = 1 - (1 - progress) / self._settings.share
        if phase_progress < 0 and not self._started:
            return self._phase_one.update(progress / (1 - self._settings.share)) | {"phase": 1}
        if not self._started:
            self._student.load_state_dict(self._phase_one.actor.state_dict())
            self._start_phase_two()
            self.env.restart()
            self._phase_one.actor.reset()
        return self._distil(max(phase_progress, 0)) | {"phase": 2}

    def start_from(self, donor: Donor) -> None:
        """A student's file becomes a teacher that, for a start, ignores what the student cannot sense."""
        if donor.policy.inputs == self.env.gait.inputs:
            self._phase_one.start_from(donor)
            return
        teacher = self._phase_one.actor
        donor.load(self._student_gait, network_of(teacher))
        self.env.skip_easy_levels()
        self.env.watch("student", self._student_gait)
        seen = self.env.get_observations()
        self.env.watch("student", None)
        first = teacher.rnn.rnn.weight_ih_l0 if teacher.is_recurrent else teacher.mlp[0].weight
        first.data[:, (seen["student"] != seen["actor"]).any(dim=0)] = 0

    def export(self, folder: Path, training: dict[str, Any]) -> list[Path]:
        teacher = self._phase_one.actor
        student = self._student if self._started else teacher
        return [
            export_policy(self._student_gait, network_of(student), folder / POLICY_FILE, training),
            export_policy(self.env.gait, network_of(teacher), folder / TEACHER_FILE, training),
        ]

    def state_dict(self) -> dict[str, Any]:
        student = {
            "weights": self._student.state_dict(),
            "optimizer": self._distillation.optimizer.state_dict(),
            "memory": self._student.get_hidden_state(),
        }
        return {"teacher": self._phase_one.state_dict(), "student": student if self._started else None}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        if student := saved["student"]:
            self._start_phase_two()
            self._student.load_state_dict(student["weights"])
            self._student.reset(hidden_state=student["memory"])
            self._distillation.optimizer.load_state_dict(student["optimizer"])
        self._phase_one.load_state_dict(saved["teacher"])

    def _start_phase_two(self) -> None:
        self._started = True
        self.steps_per_update = self.env.num_envs * self._ticks
        self.env.watch("student", self._student_gait)

    def _distil(self, progress: float) -> dict[str, float]:
        """The student drives, so that it learns in the states that it will meet."""
        env, distillation = self.env, self._distillation
        for group in distillation.optimizer.param_groups:
            group["lr"] = self._settings.learning_rate * (1 - 0.9 * progress)
        memory = self._student.get_hidden_state()
        distillation.last_student_hidden_state = memory and tuple(part.clone() for part in memory)
        observations = env.get_observations()
        with torch.no_grad():
            for _ in range(self._ticks):
                actions = distillation.act(observations)[:, -env.num_actions :]
                distillation.transition.observations = observations.select("student")
                observations, rewards, dones, extras = env.step(actions)
                distillation.process_env_step(observations, rewards, dones, extras)
        # Replaying the rollout leaves the student with a bf16 memory, and the rollout needs its own back.
        memory = self._student.get_hidden_state()
        losses, _ = distillation.update()
        self._student.reset(hidden_state=memory)
        return {"loss/student": losses["behavior"]} | env.take_statistics()
