"""Two processes, started by torchrun, that train together over the loopback interface."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from hal.errors import SkitterError
from policies.policy import Policy
from sim_training.run import Run
from tests.team_member import UPDATE


def test_two_processes_train_as_one(tmp_path):
    """It is one test because starting them costs more than all that they do."""
    torchrun = "torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    printed = subprocess.check_output(
        [sys.executable, "-m", *torchrun.split(), "-m", "tests.team_member", tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        text=True,
    )
    leader, follower = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))

    assert not torch.isin(leader["worlds"], follower["worlds"]).any()
    for network in ("weights", "critic", "teacher", "student", "by soap"):
        assert torch.equal(leader[network], follower[network])
    assert not torch.equal(leader["weights"], leader["first weights"])
    assert not torch.equal(leader["student"], leader["teacher"])

    assert leader["timed"] == follower["timed"]
    assert leader["stopped at"] == follower["stopped at"] == UPDATE
    assert torch.equal(leader["resumed"], leader["weights"])
    assert torch.equal(follower["resumed"], leader["weights"])
    assert leader["refusal"] == follower["refusal"]
    assert "process 1 differs from the first (seed was 1, not 0)" in leader["refusal"]

    folder = tmp_path / "0" / "unbroken"
    assert not (tmp_path / "1").exists()
    assert printed.count("Wrote") == 1
    training = Policy(folder / "policy.onnx").metadata.training
    assert (training["steps"], training["processes"]) == (4 * UPDATE, 2)
    with pytest.raises(SkitterError, match="processes was 2, not 1"):
        Run(folder, "joists")
