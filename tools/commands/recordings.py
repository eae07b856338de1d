"""`skitter report` and `skitter replay`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError

Log = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG",
        help="Segments of a recording, or a folder for its newest run. skitter run records to "
        "~/.local/state/skitter/recordings, and the service to /var/lib/skitter/recordings.",
    ),
]


def report(
    log: Log,
    out: Annotated[Path | None, typer.Option(help="Default: the first segment's name, with .html.")] = None,
    start: Annotated[float, typer.Option("--from", help="Seconds into the log.")] = 0.0,
    end: Annotated[float | None, typer.Option("--to", help="Seconds into the log.")] = None,
) -> None:
    """Draw a recording as one HTML page.

    Example: skitter report /var/lib/skitter/recordings --out walk.html
    """
    from controller.recording import open_log
    from tools.recordings.report import write_report

    segments = open_log(log)
    out = out or Path(segments[0].path.with_suffix(".html").name)
    write_report(segments, out, start, math.inf if end is None else end)
    print(out)


def replay(
    log: Log,
    policy: Annotated[
        str | None, typer.Option(help="Use this policy in place of the one stored in the recording.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Feed a recording to its policy again, and compare targets.

    Example: skitter replay /var/lib/skitter/recordings/run-00007-0002.mcap
    """
    from dataclasses import asdict

    from controller.recording import open_log
    from tools.recordings.replay import replay_log

    result = replay_log(open_log(log), policy)
    if as_json:
        print(json.dumps(asdict(result) | {"same": result.same}))
    if not result.same:
        raise SkitterError(str(result))
    if not as_json:
        print(result)
