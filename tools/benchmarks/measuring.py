"""Run a case in a process of its own, so that its memory is its own and it starts as a user's does."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from hal.errors import SkitterError

Row = dict[str, Any]
"""One case: its name and size, then its figures."""

SKITTER = (sys.executable, "-m", "tools")


def in_new_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes() -> float:
    """Not getrusage, whose figure includes that of the process that started this one."""
    kibibytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def repeat(work: Callable[[], object], seconds: float) -> tuple[int, float, float]:
    """At least once, and until the time is up. Returns how often, the seconds and the CPU seconds."""
    began, cpu_began, times = time.perf_counter(), time.process_time(), 0
    while not times or time.perf_counter() - began < seconds:
        work()
        times += 1
    return times, time.perf_counter() - began, time.process_time() - cpu_began


def speed(steps: int, seconds: float, cpu_seconds: float) -> Row:
    return {"steps_per_second": steps / seconds, "steps_per_cpu_second": steps / cpu_seconds}


def time_command(*words: object, refused: bool = False) -> Row:
    """CPU time is that of all its processes, and memory that of the largest, or the caller's if more."""
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, words)), stdin=DEVNULL, stdout=DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        errors.seek(0)
        last_line = errors.read().strip().rpartition("\n")[2]
    if not (last_line.startswith("skitter: ") if refused else process.returncode == 0):
        raise SkitterError(f"cannot time {' '.join(map(str, words))}: {last_line.removeprefix('skitter: ')}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "megabytes": usage.ru_maxrss * 1024 / 1e6}
