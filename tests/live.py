"""A real controller, server and recorder on a thread, with emulated devices, for testing their clients."""

import asyncio
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from controller.client import Client
from controller.config import Config
from controller.loop import Controller
from controller.recorder import LogWriter
from controller.server import listen
from controller.wiring import connect
from hal.clock import VirtualClock
from hal.mock import emulate
from policies.policy import Policy
from tests.policy_files import write_policy
from tests.ticks import PERIOD, ROBOT
from tools.run import operate

PATIENCE = 60


def until(condition, meanwhile=lambda: time.sleep(0.01)):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        meanwhile()
    return result


class PatientClock(VirtualClock):
    """It misses no deadline on a busy machine. Ramps run fast, and all else no faster than real time."""

    hurry = False

    async def sleep_until(self, deadline):
        await asyncio.sleep(0.001 if self.hurry else PERIOD)
        await super().sleep_until(deadline)


@contextmanager
def live_controller(inputs=("command",)):
    # pytest's own folders can be too long for a socket's address.
    with tempfile.TemporaryDirectory() as name, listen(Path(name, "socket")) as listener:
        folder, clock, ticks = Path(name), PatientClock(), []

        def watch(tick):
            ticks.append(tick)
            clock.hurry = tick.state in ("rising", "sitting") or live.ending

        def pass_ticks(count):
            end = len(ticks) + count
            until(lambda: len(ticks) >= end)

        emulation = emulate(ROBOT, clock)
        policy = Policy(write_policy(folder / "gait.onnx", inputs=inputs))
        controller = Controller(
            ROBOT, connect(ROBOT, Config(), clock, emulation), clock, policy, observers=[watch]
        )
        writer, loop = LogWriter(folder / "log", 10**8, ROBOT), asyncio.new_event_loop()
        thread = threading.Thread(
            target=loop.run_until_complete, args=[operate(controller, listener, writer)]
        )
        path = folder / "socket"
        with Client(path, PATIENCE) as client:
            live = SimpleNamespace(folder=folder, path=path, client=client, ticks=ticks, emulation=emulation)
            live.ending, live.state = False, lambda: ticks[-1].state
            live.pass_ticks = pass_ticks
            thread.start()
            try:
                until(lambda: ticks)
                yield live
            finally:
                live.ending = True
                loop.call_soon_threadsafe(controller.shutdown)
                thread.join()
                loop.close()
