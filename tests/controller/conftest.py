import pytest

from policies.policy import load_policy
from tests.policy_files import write_policy


@pytest.fixture(scope="session")
def swinging_policy(tmp_path_factory):
    """Steerable. Every joint swings 0.4 rad about the stand pose, and its memory counts the ticks."""
    path = tmp_path_factory.mktemp("policies") / "swing.onnx"
    return load_policy(write_policy(path, inputs=("attitude", "gyro", "accel", "command"), swing=0.4))
