from functools import cache

import pytest

from hal.boards import BOARDS
from policies.policy import load_policy
from tests.controller.harness import EVERY_BOARD
from tests.policy_files import write_policy


@pytest.fixture(scope="session")
def swinging(tmp_path_factory):
    """By board. Steerable. Every joint swings about the stand pose, and its memory counts the ticks."""

    @cache
    def policy(board):
        path, robot = tmp_path_factory.mktemp("policies") / "swing.onnx", BOARDS[board].robot
        inputs, swing = ("attitude", "gyro", "accel", "command"), 0.4 if robot == "spiderpi" else 0.3
        return load_policy(write_policy(path, made_for=robot, inputs=inputs, swing=swing))

    return policy


@pytest.fixture
def swinging_policy(swinging):
    return swinging("pi4")


@pytest.fixture(params=EVERY_BOARD)
def board(request):
    return request.param
