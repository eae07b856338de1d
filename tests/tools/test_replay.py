from dataclasses import replace
from itertools import chain
from pathlib import Path

import pytest

from controller.recorder import LogWriter
from controller.recording import open_log
from hal.errors import SkitterError
from tests.ticks import ROBOT, record, sensing_policy, walking_ticks
from tools.recordings.replay import replay_log
from tools.recordings.report import write_report

# Written by the first release. It must never be written again.
FORMAT_1 = Path(__file__).parent / "data/format-1.mcap"


def test_each_segment_of_a_capped_log_replays_alone_after_the_policy_files_are_gone(tmp_path):
    first, second = sensing_policy(tmp_path / "a.onnx"), sensing_policy(tmp_path / "b.onnx", swing=0.4)
    ticks = chain(walking_ticks(first, 700), walking_ticks(second, 110, 700), walking_ticks(second, 200, 810))
    paths = record(tmp_path / "log", ticks, max_bytes=200_000)
    first.path.unlink()
    second.path.write_text("replaced")
    assert len(paths) > 3 and paths[0].name != "run-00001-0001.mcap"
    results = [replay_log(open_log([path])) for path in paths]
    assert all(result.same and result.largest_difference == 0 for result in results)
    whole = replay_log(open_log([tmp_path / "log"]))
    assert (whole.steps, whole.policies) == (sum(result.steps for result in results), ["a", "b"])


def test_a_policy_replaced_on_disk_before_it_first_ran_is_still_the_one_stored(tmp_path):
    policy = sensing_policy(tmp_path / "gait.onnx")
    writer = LogWriter(tmp_path, 10**8, ROBOT)
    sensing_policy(policy.path, swing=0.5)
    for tick in walking_ticks(policy, 30):
        writer(tick)
    writer.close()
    assert replay_log(open_log([tmp_path])).same


def test_one_wrong_target_is_found_and_named(tmp_path):
    ticks = list(walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 40))
    ticks[17].inference.targets[4] += 0.01
    result = replay_log(open_log(record(tmp_path, ticks)))
    assert (result.differing_steps, result.worst_joint) == (1, "left_middle_femur")
    assert result.largest_difference == pytest.approx(0.01, rel=1e-3)


def test_another_policy_can_be_tried_on_the_same_inputs(tmp_path):
    log = open_log(record(tmp_path, walking_ticks(sensing_policy(tmp_path / "a.onnx", swing=0.2), 60)))
    wider = sensing_policy(tmp_path / "b.onnx", swing=0.3)
    assert replay_log(log, str(wider.path)).largest_difference == pytest.approx(0.1, abs=1e-3)
    assert replay_log(log, str(sensing_policy(tmp_path / "c.onnx", inputs=("accel",)).path)).steps == 60
    with pytest.raises(SkitterError, match="reads 'heights'"):
        replay_log(log, str(sensing_policy(tmp_path / "d.onnx", inputs=("heights",)).path))
    with pytest.raises(SkitterError, match="made for the robot 'minipupper2'"):
        replay_log(log, str(sensing_policy(tmp_path / "e.onnx", made_for="minipupper2").path))


def test_a_policy_that_gave_nan_gives_it_again(tmp_path):
    policy = sensing_policy(tmp_path / "bad.onnx", nan_after=3)
    assert replay_log(open_log(record(tmp_path, walking_ticks(policy, 6)))).same


def test_a_policy_too_large_to_store_is_asked_for(tmp_path):
    policy = sensing_policy(tmp_path / "gait.onnx")
    moved = policy.path.rename(tmp_path / "moved.onnx")
    policy.content = bytes(10**6)
    log = open_log(record(tmp_path, walking_ticks(policy, 30), max_bytes=10**6))
    with pytest.raises(SkitterError, match=r"no intact copy of the policy 'gait'.*--policy"):
        replay_log(log)
    assert replay_log(log, str(moved)).same


def test_a_log_with_no_walking_is_not_called_the_same(tmp_path):
    ticks = (replace(tick, inference=None) for tick in walking_ticks(sensing_policy(tmp_path / "a.onnx"), 5))
    with pytest.raises(SkitterError, match="no policy ran"):
        replay_log(open_log(record(tmp_path, ticks)))


def test_format_1_still_opens(tmp_path):
    result = replay_log(open_log([FORMAT_1]))
    assert (result.steps, result.same) == (30, True)
    write_report(open_log([FORMAT_1]), tmp_path / "page.html")
    assert "1.2 s, 30 ticks" in (tmp_path / "page.html").read_text()
