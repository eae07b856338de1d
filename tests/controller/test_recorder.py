import json
import os
import resource
import shutil
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from controller.recorder import MAX_QUEUED_TICKS, LogWriter, Recorder
from controller.recording import Segment, open_log
from hal.errors import SkitterError
from tests.ticks import ROBOT, record, sensing_policy, walking_ticks

JSON_TYPES = {"number": float, "integer": int, "string": str, "array": list, "object": dict}


@pytest.fixture
def policy(tmp_path):
    return sensing_policy(tmp_path / "gait.onnx")


def indexed_messages(path):
    """As a viewer reads them: by the summary at the file's end."""
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_summary().chunk_indexes
        return list(reader.iter_messages())


def ticks_in(path):
    return [entry.message for entry in Segment(path).entries() if entry.topic == "/tick"]


def assert_fits(value, schema):
    assert isinstance(value, JSON_TYPES[schema["type"]])
    for key, field in value.items() if isinstance(value, dict) else ():
        assert_fits(field, schema["properties"][key])


def test_a_segment_is_indexed_mcap_whose_messages_fit_their_schemas(tmp_path, policy):
    ticks = list(walking_ticks(policy, 60, events={7: ("stopped",)}))
    [path] = record(tmp_path, ticks)
    topics = {}
    for schema, channel, message in indexed_messages(path):
        assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
        assert_fits(json.loads(message.data), json.loads(schema.data))
        topics.setdefault(channel.topic, []).append(json.loads(message.data))
    assert {topic: len(found) for topic, found in topics.items()} == {
        "/tick": 60,
        "/policy": 60,
        "/events": 1,
    }
    assert list(topics["/tick"][59]["targets"].values()) == pytest.approx(ticks[59].written, abs=1e-5)
    assert topics["/tick"][1]["servos"] == {"left_front_femur": {"celsius": 31.0}}


def test_nan_targets_are_still_strict_json(tmp_path):
    [path] = record(tmp_path, walking_ticks(sensing_policy(tmp_path / "bad.onnx", nan_after=2), 5))
    steps = [json.loads(message.data, parse_constant=pytest.fail) for *_, message in indexed_messages(path)]
    assert steps[-1]["targets"] == [None] * 18


@pytest.mark.parametrize("filler", [b"", bytes(4096)], ids=["truncated", "zero-filled"])
def test_a_power_cut_anywhere_loses_only_what_was_not_synced(tmp_path, policy, filler):
    writer, synced = LogWriter(tmp_path, 10**8, ROBOT), {0: 0}
    for count, tick in enumerate(walking_ticks(policy, 30, events={3: ("a",), 6: ("b",)}), start=1):
        writer(tick)
        [path] = tmp_path.glob("*.mcap")
        synced.setdefault(path.stat().st_size, count)
    writer.close()
    whole, content, cut = ticks_in(path), path.read_bytes(), tmp_path / "cut"
    assert len(synced) >= 4
    for length in [*range(20), *range(20, len(content), 67), *synced]:
        cut.write_bytes(content[:length] + filler)
        kept = ticks_in(cut)
        assert kept == whole[: len(kept)]
        assert len(kept) >= max(count for size, count in synced.items() if size <= length)


def test_a_power_cut_costs_about_a_second(tmp_path, policy):
    writer = LogWriter(tmp_path, 10**8, ROBOT)
    for tick in walking_ticks(policy, 100):
        writer(tick)
    assert len(ticks_in(next(tmp_path.glob("*.mcap")))) >= 100 - 26
    writer.close()


def test_the_next_start_gives_a_cut_segment_its_index_back(tmp_path, policy):
    [path] = record(tmp_path, walking_ticks(policy, 100))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    before = Segment(path)
    entries = list(before.entries())
    LogWriter(tmp_path, 10**8, ROBOT).close()
    after = Segment(path)
    assert entries and list(after.entries()) == entries
    assert (before.cut_short, after.cut_short) == (True, False)
    assert after.policies == {policy.sha256: policy.path.read_bytes()}
    assert len(indexed_messages(path)) == len(entries)


def test_another_controllers_open_segment_is_not_mended(tmp_path, policy):
    first, ticks = LogWriter(tmp_path, 10**8, ROBOT), list(walking_ticks(policy, 40))
    first(ticks[0])
    record(tmp_path, ticks[:3])
    for tick in ticks[1:]:
        first(tick)
    first.close()
    assert [len(ticks_in(path)) for path in sorted(tmp_path.glob("*.mcap"))] == [40, 3]


def test_the_folder_never_passes_its_cap_and_only_the_oldest_segments_go(tmp_path, policy):
    folder, cap = tmp_path / "log", 200_000
    folder.mkdir()
    (folder / "keep-me.mcap").write_text("the owner's")
    writer = LogWriter(folder, cap, ROBOT)
    for tick in walking_ticks(policy, 1500):
        writer(tick)
        assert sum(path.stat().st_size for path in folder.iterdir()) <= cap
    writer.close()
    paths = sorted(folder.glob("run-*"))
    volts = [tick["battery_volts"] for path in paths for tick in ticks_in(path)]
    assert volts == [round(12.0 - number * 1e-4, 3) for number in range(1500 - len(volts), 1500)]
    assert len(volts) < 1500 and sum(path.stat().st_size for path in paths) > cap / 2
    assert (folder / "keep-me.mcap").read_text() == "the owner's"


@contextmanager
def writes_failing_beyond(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_failing_writes_are_a_warning_and_recording_resumes(tmp_path, policy):
    writer, ticks = LogWriter(tmp_path, 10**8, ROBOT), list(walking_ticks(policy, 400))
    with writes_failing_beyond(20_000):
        for tick in ticks[:200]:
            writer(tick)
    assert writer.problem == f"not recording to {tmp_path}: File too large"
    for tick in ticks[200:]:
        writer(tick)
    writer.close()
    assert writer.problem is None
    assert [len(ticks_in(path)) > 20 for path in sorted(tmp_path.glob("*.mcap"))] == [True, True]


def test_the_last_of_the_disk_and_the_old_recordings_are_left_alone(tmp_path, policy, monkeypatch):
    old = record(tmp_path, walking_ticks(policy, 5))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    assert record(tmp_path, walking_ticks(policy, 5)) == old


def test_a_hung_disk_drops_ticks_and_the_recording_says_so(tmp_path, policy):
    disk_works, written = threading.Event(), threading.Semaphore(0)

    class HangingWriter(LogWriter):
        def __call__(self, *arguments):
            disk_works.wait()
            super().__call__(*arguments)
            written.release()

    recorder = Recorder(HangingWriter(tmp_path, 10**8, ROBOT))
    *ticks, last = walking_ticks(policy, MAX_QUEUED_TICKS + 50)
    for tick in ticks:
        recorder(tick)
    assert "does not keep up" in recorder.problem
    disk_works.set()
    assert written.acquire(timeout=60) and written.acquire(timeout=60)
    recorder(last)
    recorder.close(timeout=60)
    [segment] = open_log([tmp_path])
    [event] = [entry.message["message"] for entry in segment.entries() if entry.topic == "/events"]
    assert f"{len(ticks) + 1 - len(ticks_in(segment.path))} ticks were not recorded" in event


def test_every_second_reaches_the_disk_while_the_recorder_runs(tmp_path, policy, monkeypatch):
    synced = threading.Semaphore(0)
    monkeypatch.setattr(os, "fsync", lambda _: synced.release())
    recorder, ticks = Recorder(LogWriter(tmp_path, 10**8, ROBOT)), list(walking_ticks(policy, 90))
    for count, tick in enumerate(ticks, start=1):
        recorder(tick)
        if count == 1 or tick.events or int(tick.time) > int(ticks[count - 2].time):
            assert synced.acquire(timeout=60)
            assert sum(1 for entry in open_log([tmp_path])[0].entries() if entry.topic == "/tick") == count
    recorder.close(timeout=60)
    assert len(ticks_in(open_log([tmp_path])[0].path)) == len(ticks)


def test_a_folder_stands_for_its_newest_run(tmp_path, policy):
    record(tmp_path, walking_ticks(policy, 5))
    record(tmp_path, walking_ticks(policy, 9))
    assert [len(ticks_in(segment.path)) for segment in open_log([tmp_path])] == [9]


def test_other_files_get_one_line(tmp_path):
    for name, header in [("foreign", ("other", {})), ("newer", ("skitter", {"format": "2"}))]:
        writer = Writer(str(tmp_path / name))
        writer.start()
        writer.add_metadata(*header)
        writer.finish()
    (tmp_path / "text").write_text("hello there")
    (tmp_path / "empty").touch()
    causes = {
        "foreign": "not one that skitter recorded",
        "newer": "format 2; this skitter reads up to format 1",
        "text": "not an MCAP file",
        "empty": "nothing was recorded",
        "missing": "No such file",
    }
    for name, cause in causes.items():
        with pytest.raises(SkitterError, match=f"{name}: .*{cause}"):
            open_log([tmp_path / name])
