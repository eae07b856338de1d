"""The always-on recorder: MCAP segments in a folder that is kept under a size cap."""

import fcntl
import json
import logging
import math
import os
import queue
import shutil
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from mcap.writer import Writer
from pydantic_core import to_json

from controller import recording_format as layout
from controller.protocol import user_folder
from controller.recording import list_segments, mend, segment_name
from controller.status import Inference, Tick
from hal.description import Robot

SYNC_INTERVAL = 1.0
"""Seconds: about what a power cut loses."""
SEGMENT_SECONDS = 300.0
SEGMENTS_IN_CAP = 8
RETRY_INTERVAL = 10.0
DISK_RESERVE = 50_000_000
"""Bytes left to the rest of the system."""
MAX_QUEUED_TICKS = 500

log = logging.getLogger(__name__)


def default_folder() -> Path:
    """systemd names the service's folder in STATE_DIRECTORY."""
    return Path(os.environ.get("STATE_DIRECTORY") or user_folder()) / "recordings"


def _next_sync_after(now: float) -> float:
    """On a fixed grid, so that each of the recorder's batches ends with a sync."""
    return (math.floor(now / SYNC_INTERVAL) + 1) * SYNC_INTERVAL


class _OpenSegment:
    """Each stands alone: it has the schemas, the policy's file, and the policy's memory at its start."""

    def __init__(self, path: Path, robot: Robot, notes: dict[str, str], started: float) -> None:
        self.path, self.started = path, started
        self.policy_bytes: dict[str, int] = {}
        self.file = path.open("xb")
        fcntl.flock(self.file, fcntl.LOCK_EX)  # So that no other controller mends it.
        self.writer = Writer(self.file)
        self.writer.start()
        header = {"format": str(layout.FORMAT), "robot": robot.name, "joints": ",".join(robot.joint_names)}
        self.writer.add_metadata(layout.METADATA_NAME, header | notes)
        self._channels = {}
        for topic, (name, schema) in layout.schemas(robot.joint_names).items():
            schema_id = self.writer.register_schema(name, "jsonschema", json.dumps(schema).encode())
            self._channels[topic] = self.writer.register_channel(topic, "json", schema_id)

    def add(self, topic: str, time_ns: int, message: layout.Message) -> None:
        data = to_json(message, inf_nan_mode="null")
        self.writer.add_message(self._channels[topic], time_ns, data, time_ns)

    def sync(self) -> None:
        self.writer.flush()
        os.fsync(self.file.fileno())

    def finish(self) -> None:
        self.writer.finish()
        self.sync()
        self.file.close()


class LogWriter:
    """Writes ticks to disk, and may block. In virtual time it can be the observer itself.

    No disk error escapes: it sets `problem`, drops ticks for a while, then tries a new segment.
    """

    def __init__(self, folder: Path, max_bytes: int, robot: Robot, notes: dict[str, str] | None = None):
        self.folder = folder
        self.problem: str | None = None
        self._max_bytes, self._robot, self._notes = max_bytes, robot, notes or {}
        self._segment: _OpenSegment | None = None
        self._run: int | None = None
        self._part = 0
        self._epoch_ns: int | None = None
        self._previous: Inference | None = None
        self._next_sync = self._next_try = float("-inf")
        with suppress(OSError):
            for path in list_segments(folder).values():
                mend(path)

    def __call__(self, tick: Tick, dropped: int = 0, /) -> None:
        """`dropped` ticks before this one never arrived."""
        if tick.time < self._next_try:
            return
        try:
            self._write(tick, dropped)
        except OSError as error:
            self._abandon(error)
            self._next_try = tick.time + RETRY_INTERVAL

    def close(self) -> None:
        try:
            self._finish_segment()
        except OSError as error:
            self._abandon(error)

    def _write(self, tick: Tick, dropped: int) -> None:
        if self._epoch_ns is None:  # Set once, so that time never steps when the wall clock does.
            self._epoch_ns = time.time_ns() - round(tick.time * 1e9)
        time_ns = self._epoch_ns + round(tick.time * 1e9)
        segment = self._segment or self._open_segment(tick.time)
        events = tick.events
        if dropped:
            events = (f"the disk was too slow, and {dropped} ticks were not recorded", *events)
            self._previous = None
        segment.add(layout.TICK, time_ns, layout.tick_message(tick, self._robot.joint_names))
        if tick.inference is not None:
            self._add_inference(segment, time_ns, tick.inference)
        self._previous = tick.inference
        for text in events:
            segment.add(layout.EVENTS, time_ns, layout.event_message(text, time_ns))
        if events or tick.time >= self._next_sync:
            self._sync(segment, tick.time)

    def _add_inference(self, segment: _OpenSegment, time_ns: int, inference: Inference) -> None:
        policy, previous = inference.policy, self._previous
        if policy.sha256 not in segment.policy_bytes:
            content = policy.content if len(policy.content) <= self._max_bytes / 2 else b""
            segment.policy_bytes[policy.sha256] = len(content)
            if content:
                self._make_room(len(content))
                name = f"{policy.sha256}.onnx"
                segment.writer.add_attachment(0, time_ns, name, layout.POLICY_MEDIA_TYPE, content)
        follows_on = (
            previous is not None
            and previous.policy is policy
            and previous.state is not inference.state
            and inference.state.any()
        )
        segment.add(layout.POLICY, time_ns, layout.policy_message(inference, with_memory=not follows_on))

    def _sync(self, segment: _OpenSegment, now: float) -> None:
        segment.sync()
        self.problem = None
        self._next_sync = _next_sync_after(now)
        # Memory is written again each second, so that another CPU's rounding cannot build up in replay.
        self._previous = None
        size, share = segment.file.tell(), self._max_bytes / SEGMENTS_IN_CAP
        full = size - sum(segment.policy_bytes.values()) > share or size > 5 * share
        if full or now - segment.started > SEGMENT_SECONDS:
            self._finish_segment()

    def _open_segment(self, now: float) -> _OpenSegment:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._make_room(0)
        if self._run is None:
            self._run = max(list_segments(self.folder), default=(0, 0))[0] + 1
        self._part += 1
        self._previous = None
        path = self.folder / segment_name(self._run, self._part)
        self._segment = _OpenSegment(path, self._robot, self._notes, now)
        return self._segment

    def _finish_segment(self) -> None:
        if self._segment is not None:
            self._segment.finish()
            self._segment = None

    def _make_room(self, extra: int) -> None:
        """Delete the oldest segments until the open one can grow to its full size under the cap."""
        if shutil.disk_usage(self.folder).free < DISK_RESERVE:
            raise OSError(0, f"less than {DISK_RESERVE // 10**6} MB of the disk is free")
        sizes = {path: path.stat().st_size for path in list_segments(self.folder).values()}
        # Half as much again leaves room for a segment's last second and its index.
        excess = sum(sizes.values()) + extra + 1.5 * self._max_bytes / SEGMENTS_IN_CAP - self._max_bytes
        for path, size in sizes.items():
            if excess > 0 and (self._segment is None or path != self._segment.path):
                path.unlink(missing_ok=True)
                excess -= size

    def _abandon(self, error: OSError) -> None:
        problem = f"not recording to {self.folder}: {error.strerror}"
        if problem != self.problem:
            log.warning(problem)
        self.problem = problem
        if (segment := self._segment) is not None:
            self._segment = None
            with suppress(OSError):
                segment.file.close()
            with suppress(OSError):
                if segment.path.stat().st_size == 0:
                    segment.path.unlink()


class Recorder:
    """The observer for real time: it hands ticks to a thread, and drops them sooner than wait.

    The thread is woken only when there is something to sync, since waking costs more than writing a tick.
    """

    def __init__(self, writer: LogWriter) -> None:
        self._writer = writer
        self._waiting: deque[tuple[Tick, int]] = deque()
        self._dropped = 0
        self._wake_at = -math.inf
        self._carry_on: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="recorder", daemon=True)
        self._thread.start()

    def __call__(self, tick: Tick, /) -> None:
        if len(self._waiting) >= MAX_QUEUED_TICKS:
            self._dropped += 1
            return
        self._waiting.append((tick, self._dropped))
        self._dropped = 0
        if tick.events or tick.time >= self._wake_at:
            self._wake_at = _next_sync_after(tick.time)
            self._carry_on.put(True)

    @property
    def problem(self) -> str | None:
        return "not recording: the disk does not keep up" if self._dropped else self._writer.problem

    def close(self, timeout: float = 10.0) -> None:
        self._carry_on.put(False)
        self._thread.join(timeout)

    def _drain(self) -> None:
        carry_on = True
        while carry_on:
            carry_on = self._carry_on.get()
            while self._waiting:
                self._writer(*self._waiting.popleft())
                time.sleep(0)  # A whole batch would hold the interpreter long enough to make the loop late.
        self._writer.close()
