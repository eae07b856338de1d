"""The processes that train one policy together, as torchrun starts them. Usually there is only one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numba
import numpy as np
import torch
from torch import distributed

from hal.errors import SkitterError
from sim_training.checkpoint import differences
from sim_training.devices import CPU, OnDevice, find_device
from sim_training.learners.learner import Learner


@dataclass(frozen=True)
class Team:
    """This process's place in it. All members must make the same calls in the same order."""

    device: torch.device = CPU
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run's folder, so the machines need share no disk."""
        return self.rank == 0

    def own_seed(self, seed: int) -> int:
        """Not seed + rank, or runs with neighbouring seeds would share their worlds."""
        return seed if self.leads else int(np.random.default_rng([seed, self.rank]).integers(2**63))

    def gather[Value](self, value: Value) -> list[Value]:
        """Every member's, in order of rank."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def from_leader[Value](self, find: Callable[[], Value]) -> Value:
        """The leader's answer, or its refusal."""
        answer: Any = None
        try:
            answer = find() if self.leads else None
        except SkitterError as refusal:
            answer = refusal
        answer = self.gather(answer)[0]
        if isinstance(answer, SkitterError):
            raise answer
        return answer

    def agree_on(self, choices: dict[str, Any]) -> None:
        first, *others = self.gather(choices)
        for rank, theirs in enumerate(others, 1):
            if difference := next(differences(theirs, first), None):
                raise SkitterError(
                    f"process {rank} differs from the first ({difference}); give all the same command"
                )

    def enlist(self, learner: Learner, engine: str, rebuild: Callable[[], Learner]) -> Learner:
        """The learner, on this member's device."""
        if (self.size > 1 or self.device != CPU) and not getattr(learner, "scales", False):
            raise SkitterError(
                "only walking tasks that learn by PPO can use a GPU or several processes; "
                "run this one without torchrun and --device"
            )
        if self.device != CPU and engine != "lanes":
            raise SkitterError(f"{engine} runs on the CPU only; use --engine lanes, or leave out --device")
        return learner if self.device == CPU else OnDevice(learner, rebuild, self.device)

    def pool(self, figures: dict[str, float], took: float) -> tuple[dict[str, float], float]:
        """An update's mean figures and its longest time. Having the same time, all spend a budget alike."""
        reports, times = zip(*self.gather((figures, took)), strict=True)
        names = dict.fromkeys(name for report in reports for name in report)
        return {name: fmean(report[name] for report in reports if name in report) for name in names}, max(
            times
        )

    def collect(self, state: dict[str, Any]) -> dict[str, Any]:
        """For the leader, its state with the others' inside."""
        if self.size == 1:
            return state
        states: Any = [None] * self.size
        distributed.gather_object(state, states if self.leads else None)
        return state | {"followers": states[1:]}

    def own_part(self, collected: dict[str, Any]) -> dict[str, Any]:
        return collected if self.leads else collected["followers"][self.rank - 1]


ALONE = Team()


@contextmanager
def join_team(device_name: str) -> Iterator[Team]:
    size = int(os.environ.get("WORLD_SIZE", 1)) if distributed.is_torchelastic_launched() else 1
    if size == 1:
        yield Team(find_device(device_name, 0))
        return
    device = find_device(device_name, int(os.environ["LOCAL_RANK"]))
    # torchrun shares a machine's cores out for torch, but Numba would take them all in every process.
    if int(os.environ["LOCAL_WORLD_SIZE"]) > 1:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.get_num_threads()))
        torch.set_num_threads(threads)
    # rsl-rl-lib's own runner knows only CUDA and NCCL.
    distributed.init_process_group("gloo" if device == CPU else "cpu:gloo,cuda:nccl")
    try:
        yield Team(device, distributed.get_rank(), size)
    finally:
        distributed.destroy_process_group()
