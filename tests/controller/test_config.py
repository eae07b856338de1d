import re
from pathlib import Path

import pytest

from controller.config import Config, ImuConfig, load_config
from hal.errors import SkitterError

CLEAN = 'board = "pi4-old"\n\n[safety]\nsit_after_seconds = 30.0\n'


def load(tmp_path, content):
    path = tmp_path / "config.toml"
    path.write_bytes(content.encode())
    return load_config(path)


@pytest.mark.parametrize(
    "text", [CLEAN, CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, CLEAN.replace(".0", "")]
)
def test_line_ends_a_bom_and_whole_numbers_read_the_same(tmp_path, text):
    assert load(tmp_path, text) == Config(board="pi4-old", safety={"sit_after_seconds": 30.0})


def test_an_empty_file_gives_the_defaults(tmp_path):
    assert load(tmp_path, "") == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('bord = "pi4"', "unknown key 'bord'; did you mean 'board'?"),
        ('board = "pi3"', "board: 'pi3' is unknown; choose from pi4, pi4-old"),
        ('robot = "spider"', "robot: 'spider' is unknown; choose from"),
        ('policy = " "', "policy: it is empty"),
        ('[recorder]\nfolder = ""', "recorder.folder: it is empty"),
        ("[recorder]\nmax_megabytes = 0", "recorder.max_megabytes: Input should be greater than 0"),
        ("[safety]\nfall_degrees = 1.05", "safety.fall_degrees: Input should be greater than or equal to 20"),
        ("[safety]\nstall_seconds = true", "safety.stall_seconds: Input should be a valid number"),
        ("[safety]\nstall_seconds = nan", "safety.stall_seconds: Input should be a finite number"),
        ("[safety]\ntilt_degrees = 70", "safety: tilt_degrees (70) must not exceed fall_degrees"),
        ('[imu]\nforward = "x"', "imu.forward: Input should be '+x', '-x'"),
        ('[imu]\nforward = "-z"', "imu: forward (-z) and up (+z) must be different axes"),
        ("[ports]\nturnaround_ms = 0,1", "not valid TOML"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_file_the_key_and_the_reason(tmp_path, text, message):
    with pytest.raises(SkitterError) as error:
        load(tmp_path, text)
    assert str(error.value).startswith(f"{tmp_path / 'config.toml'}: {message}")
    assert "\n" not in str(error.value)


def test_relative_paths_start_at_the_file(tmp_path):
    config = load(tmp_path, 'policy = "mine.onnx"\nsocket = "/run/s"\n[recorder]\nfolder = "logs"')
    assert (config.policy, config.socket) == (str(tmp_path / "mine.onnx"), Path("/run/s"))
    assert config.recorder.folder == tmp_path / "logs"
    assert load(tmp_path, 'policy = "joists"').policy == "joists"


def test_a_mounting_is_a_right_handed_rotation():
    assert ImuConfig(forward="+y").imu_to_body().tolist() == [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]
    assert ImuConfig(forward="+x", up="-z").imu_to_body().tolist() == [[1, 0, 0], [0, -1, 0], [0, 0, -1]]


def test_the_example_in_the_manual_is_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "hardware.md").read_text()
    assert load(tmp_path, re.search(r"```toml\n(.*?)```", manual, re.S)[1]).board == "pi4-old"
