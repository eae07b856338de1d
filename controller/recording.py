"""Find, read and mend the segments of a recording, whole or cut short."""

import fcntl
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mcap import records
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, Writer
from pydantic_core import from_json

from controller.recording_format import FORMAT, METADATA_NAME, Message
from hal.errors import SkitterError

SEGMENT_NAME = re.compile(r"run-(\d+)-(\d+)\.mcap")


def segment_name(run: int, part: int) -> str:
    """Numbers, not dates: a Pi without a network does not know the time."""
    return f"run-{run:05}-{part:04}.mcap"


def list_segments(folder: Path) -> dict[tuple[int, int], Path]:
    """By run and part, oldest first. Files with other names are not the recorder's."""
    matches = ((SEGMENT_NAME.fullmatch(path.name), path) for path in folder.iterdir())
    return dict(sorted(((int(match[1]), int(match[2])), path) for match, path in matches if match))


@dataclass(frozen=True, slots=True)
class Entry:
    topic: str
    time_ns: int
    data: bytes

    @property
    def message(self) -> Message:
        """Parsed when asked for: that is most of the cost of reading, and each reader skips many."""
        return from_json(self.data)


class Segment:
    """One file. `policies` fills as it is read; `cut_short` is known once it has been."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.policies: dict[str, bytes] = {}
        """The policy files that it carries, by SHA-256."""
        self.cut_short = True
        self.header = self._read_header()
        """Empty if the file was cut before anything had been recorded."""

    def entries(self) -> Iterator[Entry]:
        topics: dict[int, str] = {}
        with self.path.open("rb") as file:
            for record in _intact_records(file):
                if isinstance(record, records.Message):
                    yield Entry(topics[record.channel_id], record.log_time, record.data)
                elif isinstance(record, records.Channel):
                    topics[record.id] = record.topic
                elif isinstance(record, records.Attachment):
                    self.policies[record.name.removesuffix(".onnx")] = record.data
                elif isinstance(record, records.DataEnd):
                    self.cut_short = False

    def _read_header(self) -> dict[str, str]:
        with self.path.open("rb") as file:
            start = file.read(len(MCAP0_MAGIC))
            # After a power cut, blocks that were never written read as zeros.
            if not MCAP0_MAGIC.startswith(start.rstrip(b"\0")):
                raise SkitterError(f"{self.path}: not an MCAP file")
            file.seek(0)
            for record in _intact_records(file):
                if isinstance(record, records.Metadata) and record.name == METADATA_NAME:
                    version = record.metadata.get("format", "")
                    if version.isdecimal() and int(version) > FORMAT:
                        raise SkitterError(
                            f"{self.path}: recording format {version}; "
                            f"this skitter reads up to format {FORMAT}, so upgrade it"
                        )
                    return record.metadata
                if isinstance(record, records.Message | records.DataEnd):
                    raise SkitterError(f"{self.path}: an MCAP file, but not one that skitter recorded")
        return {}


def open_log(paths: Sequence[Path]) -> list[Segment]:
    """The segments that `paths` name. A folder stands for the newest run in it."""
    segments = []
    try:
        for path in paths:
            found = list_segments(path) if path.is_dir() else {(0, 0): path}
            newest = max(found, default=(0, 0))[0]
            segments += [Segment(file) for (run, _), file in found.items() if run == newest]
    except OSError as error:
        raise SkitterError(f"{error.filename}: {error.strerror}") from None
    if not (recorded := [segment for segment in segments if segment.header]):
        raise SkitterError(f"{paths[0]}: nothing was recorded here")
    return recorded


def mend(path: Path) -> None:
    """Give a segment that was cut short the index that viewers need. One still being written is left."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(MCAP0_MAGIC)))
        if file.tell() and file.read() == MCAP0_MAGIC:
            return
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        file.seek(0)
        draft = path.with_name("mending.tmp")
        try:
            with draft.open("wb") as output:
                messages = _copy(file, Writer(output))
                output.flush()
                os.fsync(output.fileno())
            if messages:
                draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _copy(file: IO[bytes], writer: Writer) -> int:
    """The writer numbers schemas and channels in order, so the copy's ids are the original's."""
    messages = 0
    for record in _intact_records(file):
        if isinstance(record, records.Message):
            writer.add_message(record.channel_id, record.log_time, record.data, record.publish_time)
            messages += 1
        elif isinstance(record, records.Header):
            writer.start(record.profile, record.library)
        elif isinstance(record, records.Metadata):
            writer.add_metadata(record.name, record.metadata)
        elif isinstance(record, records.Schema):
            writer.register_schema(record.name, record.encoding, record.data)
        elif isinstance(record, records.Channel):
            writer.register_channel(record.topic, record.message_encoding, record.schema_id)
        elif isinstance(record, records.Attachment):
            writer.add_attachment(
                record.create_time, record.log_time, record.name, record.media_type, record.data
            )
        elif isinstance(record, records.DataEnd):
            break
    writer.finish()
    return messages


def _intact_records(file: IO[bytes]) -> Iterator[records.McapRecord]:
    """Everything up to the first damage. Messages lie in chunks, and each chunk has a checksum."""
    size = os.fstat(file.fileno()).st_size
    try:
        yield from StreamReader(file, validate_crcs=True, record_size_limit=size).records
    except Exception:  # The MCAP, zstd, struct and Unicode errors of a torn record share no base class.
        return
