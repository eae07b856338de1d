"""`skitter bench all`. This process stays small: every case runs in another."""

import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from hal.errors import SkitterError
from tools.benchmarks.measuring import SKITTER, Row, in_new_process, time_command

ROBOT_COUNTS = (16, 1000, 40_000)
LOG_MINUTES = (1, 60)
_STARTS = 5
_HEADINGS = {
    "steps_per_second": "steps/s",
    "steps_per_cpu_second": "per CPU s",
    "outside_learner": "outside learner",
    "cpu_seconds": "CPU s",
    "megabytes": "MB",
}


def _call(module: str, function: str, *arguments: object) -> Any:
    return getattr(importlib.import_module(f"tools.benchmarks.{module}"), function)(*arguments)


def _apart(module: str, function: str, *arguments: object) -> Any:
    """By name, so that this process need not import torch or an engine."""
    return in_new_process(_call, module, function, *arguments)


def _physics(seconds: float) -> Iterator[Row]:
    yield from _apart("physics", "survey", seconds)
    for robots in ROBOT_COUNTS:
        yield {"case": "spiderpi, joists, lanes", "robots": robots} | _apart(
            "physics", "time_size", robots, seconds
        )


def _train(seconds: float) -> Iterator[Row]:
    for robots in ROBOT_COUNTS:
        yield {"case": "joists, lanes", "robots": robots} | _apart("learning", "time_size", robots, seconds)
    for engine, robots in (("mujoco", 64), ("pybullet", 4)):
        timed = _apart("learning", "time_training", "joists", engine, [f"env.robots={robots}"], seconds)
        yield {"case": f"joists, {engine}", "robots": robots} | timed


def _tasks(seconds: float) -> Iterator[Row]:
    yield from _apart("learning", "time_every_task", seconds)


def _gymnasium(seconds: float) -> Iterator[Row]:
    for robots in ROBOT_COUNTS:
        yield {"case": "joists", "robots": robots} | _apart("learning", "time_gymnasium", robots, seconds)


def _export(seconds: float) -> Iterator[Row]:
    yield from _apart("learning", "time_exports")


def _evaluate(seconds: float) -> Iterator[Row]:
    for policy, course, engine, trials in (
        ("joists", "joists-2x4", "mujoco", 2),
        ("joists", "joists-2x4", "mujoco", 20),
        ("joists", "joists-2x4", "pybullet", 2),
        ("sac-fast", "rough", "pybullet", 2),
    ):
        words = "evaluate", policy, "--course", course, "--engine", engine, "--trials", trials
        yield {"case": f"{policy}, {course}, {engine}", "trials": trials} | time_command(*SKITTER, *words)


def _recordings(seconds: float) -> Iterator[Row]:
    for minutes in LOG_MINUTES:
        with tempfile.TemporaryDirectory() as name:
            folder, size = Path(name), {"minutes": minutes}
            yield {"case": "record"} | size | _apart("long_log", "record", folder, minutes)
            yield (
                {"case": "report"}
                | size
                | time_command(*SKITTER, "report", folder, "--out", folder / "a.html")
            )
            yield {"case": "replay"} | size | time_command(*SKITTER, "replay", folder)


def _start(seconds: float) -> Iterator[Row]:
    """A command that would go on to work for long is timed to its refusal of a missing input."""

    def median(*words: object, times: int = _STARTS, refused: bool = False) -> Row:
        runs = [time_command(*words, refused=refused) for _ in range(times)]
        return sorted(runs, key=lambda run: run["seconds"])[times // 2]

    yield {"case": "bare Python"} | median(sys.executable, "-c", "pass")
    yield {"case": "--help"} | median(*SKITTER, "--help")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        socket, config, absent = folder / "socket", folder / "config.toml", folder / "absent"
        config.write_text(f"state_folder = '{folder}'\nsocket = '{socket}'\n[recorder]\nfolder = '{folder}'")
        mock = "--hal", "mock", "--config", str(config)
        yield {"case": "policy show"} | median(*SKITTER, "policy", "show", "--config", config)
        yield {"case": "doctor, to its end"} | median(*SKITTER, "doctor", *mock, times=1)
        began = time.perf_counter()
        with subprocess.Popen(
            [*SKITTER, "run", *mock], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as controller:
            try:
                _wait_for_answer(socket, controller)
                yield {"case": "run, to its first answer", "seconds": time.perf_counter() - began}
                yield {"case": "ctl status"} | median(*SKITTER, "ctl", "status", "--socket", socket)
            finally:
                controller.terminate()
        for words in (
            ("console", "--socket", absent),
            ("report", absent),
            ("replay", absent),
            ("identify", absent, "--config", config, "--out", folder / "servos.toml"),
            ("robot", "import", absent),
            ("evaluate", absent, "--course", "flat"),
            ("train", "absent", "--out", absent),
        ):
            yield {"case": words[0]} | median(*SKITTER, *words, times=1, refused=True)


def _wait_for_answer(socket: Path, controller: subprocess.Popen) -> None:
    from controller.client import Client, Unreachable

    while controller.poll() is None:
        try:
            with Client(socket) as client:
                client.status()
                return
        except Unreachable:
            time.sleep(0.01)
    raise SkitterError("skitter run --hal mock did not start; run it yourself to see why")


def _loop(seconds: float) -> Iterator[Row]:
    result = _apart("loop", "time_loop", None, max(5 * seconds, 2))
    medians = {name: result[name]["median"] for name in ("cpu_ms", "work_ms", "lateness_ms")}
    yield {
        "case": result["policy"],
        "ticks": result["ticks"],
        **medians,
        "megabytes": result["peak_megabytes"],
    }


SECTIONS: dict[str, Callable[[float], Iterator[Row]]] = {
    section.__name__.removeprefix("_"): section
    for section in (_physics, _train, _tasks, _gymnasium, _export, _evaluate, _recordings, _start, _loop)
}


def table(title: str, rows: list[Row]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row if key != "case"))
    lines = [[title, *(_HEADINGS.get(key, key.replace("_", " ")) for key in keys)]]
    lines += [[f"  {row['case']}", *(_figure(row.get(key)) for key in keys)] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    widths = [width + 3 for width in widths]
    return "\n".join(
        (name.ljust(first) + "".join(map(str.rjust, cells, widths, strict=True))).rstrip()
        for name, *cells in lines
    )


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if isinstance(value, int) or value >= 20 else f"{value:.2f}"
