from pathlib import Path

import pytest
from typer.testing import CliRunner

from controller.config import read_config
from hal.errors import SkitterError
from tests.live import live_controller
from tests.policy_files import write_policy
from tests.ticks import ROBOT
from tools import policy_store
from tools.cli import app


@pytest.fixture(autouse=True)
def robot_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKITTER_SOCKET", "absent")
    Path("config.toml").write_text('state_folder = "state"\n')


def policy(*arguments, **options):
    command = ["policy", *map(str, arguments), "--config", "config.toml"]
    return CliRunner().invoke(app, command, catch_exceptions=False, **options).output


def starts_with():
    return policy_store.chosen_policy(ROBOT, read_config(Path("config.toml")))


def stored():
    return {path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()}


def test_it_keeps_the_one_before_even_of_the_same_name_and_rollback_swaps_them():
    with pytest.raises(SkitterError, match="no earlier policy"):
        policy("rollback")
    versions = [write_policy(Path("attic.onnx"), swing=swing).read_bytes() for swing in (0.1, 0.2, 0.3)]
    for content in (*versions, versions[-1]):
        policy("install", "attic", "--stdin", input=content)
    Path("attic.onnx").unlink()
    assert (starts_with().name, starts_with().content) == ("attic", versions[2]) and len(stored()) == 3
    for expected in (versions[1], versions[2]):
        policy("rollback")
        assert starts_with().content == expected


def test_the_first_rollback_is_to_the_shipped_default():
    assert "brings back attic" in policy("install", "joists")
    assert starts_with().name == "joists" and "previous attic" in policy("show")
    policy("rollback")
    assert starts_with().name == "attic"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"made_for": "minipupper2"}, "made for the robot 'minipupper2'"),
        ({"rate_hz": 100}, "runs at 100 Hz"),
        ({"inputs": ["joint_pos"]}, "only a simulation"),
        ({"nan_after": 30}, "NaN or infinity on tick 31"),
    ],
)
def test_a_policy_that_does_not_suit_changes_nothing(options, cause):
    policy("install", write_policy(Path("good.onnx")))
    before = stored()
    with pytest.raises(SkitterError, match=cause):
        policy("install", write_policy(Path("bad.onnx"), **options))
    assert stored() == before


def test_so_does_one_that_is_cut_short_too_slow_or_overruled_by_the_config(monkeypatch):
    good = write_policy(Path("good.onnx"))
    with pytest.raises(SkitterError, match="standard input: truncated"):
        policy("install", "cut", "--stdin", input=good.read_bytes()[:300])
    monkeypatch.setattr(policy_store, "TICK_SHARE", -1)
    with pytest.raises(SkitterError, match="a step takes"):
        policy("install", good)
    Path("config.toml").write_text('state_folder = "state"\npolicy = "joists"')
    with pytest.raises(SkitterError, match="take that line out"):
        policy("install", good)
    assert not stored()


@pytest.mark.parametrize("failing", ["new.onnx", "installed.toml"])
def test_an_install_that_breaks_off_leaves_both_earlier_policies(monkeypatch, failing):
    for name, swing in (("first", 0.1), ("second", 0.2)):
        policy("install", write_policy(Path(f"{name}.onnx"), swing=swing))
    rename = Path.replace

    def power_cut(self, target):
        if target.name == failing:
            raise OSError(5, "Input/output error")
        return rename(self, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=failing):
        patch.setattr(Path, "replace", power_cut)
        policy("install", write_policy(Path("new.onnx"), swing=0.3))
    assert starts_with().name == "second"
    policy("rollback")
    assert starts_with().name == "first"


@pytest.mark.parametrize("remedy", [["rollback"], ["install", "tripod"]])
def test_a_damaged_policy_is_named_and_never_displaces_a_good_one(remedy):
    policy("install", "joists")
    policy("install", write_policy(Path("attic.onnx")))
    starts_with().path.write_bytes(b"\0" * 100)
    with pytest.raises(SkitterError, match="skitter policy rollback"):
        starts_with()
    policy(*remedy)
    assert "joists" in policy("show") and starts_with().name in ("joists", "tripod")


def test_a_running_controller_switches_without_moving_but_not_in_mid_walk(monkeypatch):
    crouching = write_policy(Path("low.onnx"), start_pose=ROBOT.pose("stand_low").tolist())
    with live_controller() as live:
        live.client.stand()
        live.pass_ticks(5)
        moves = live.emulation.servos.moves_heard
        policy("install", crouching, "--socket", live.path)
        assert live.client.status()["policy"] == "low"
        policy("rollback", "--socket", live.path)
        status = live.client.status()
        assert (status["policy"], status["state"]) == ("attic", "standing")
        assert live.emulation.servos.moves_heard == moves

        monkeypatch.setattr("controller.driving.COMMAND_LIFE", 1e3)
        live.client.drive(0.05)
        with pytest.raises(SkitterError, match="the robot is walking"):
            policy("rollback", "--socket", live.path)
        assert starts_with().name == live.client.status()["policy"] == "attic"


def test_a_training_runs_policy_keeps_its_folders_name_in_the_store():
    Path("slow-1.2").mkdir()
    content = write_policy(Path("slow-1.2/policy.onnx")).read_bytes()
    assert "Installed slow-1.2." in policy("install", "slow-1.2/policy.onnx")
    assert starts_with().name == "slow-1.2"
    assert "shipped  attic, joists" in policy("show")
    with pytest.raises(SkitterError, match="name of your own"):
        policy("install", "policy.onnx", "--stdin", input=content)
