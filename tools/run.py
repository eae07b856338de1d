"""`skitter run` and `skitter release`: put the controller's process together."""

import asyncio
import gc
import logging
import os
import queue
import signal
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from logging.handlers import QueueHandler, QueueListener
from pathlib import Path

from controller.config import Config, read_config
from controller.loop import Controller
from controller.notify import Notifier
from controller.protocol import socket_path
from controller.recorder import LogWriter, Recorder, default_folder
from controller.release import release
from controller.scheduler import Scheduler
from controller.server import Server, listen
from controller.status import Tick
from controller.wiring import connect
from hal.boards import no_drivers
from hal.calibration import Calibration, load_calibration
from hal.clock import Clock, RealClock
from hal.description import Robot, load_robot
from hal.devices import Devices
from hal.mock import emulate
from hal.settings import Settings
from policies.policy import load_policy, untrained
from tools.policy_store import chosen_policy
from tools.signals import SIT_DOWN_SIGNALS

log = logging.getLogger("controller")


class _Start(Settings):
    """What the service started with. Its stop hook must work even if the files have since been spoiled."""

    config: Config
    calibration: Calibration


def _start_file() -> Path | None:
    folder = os.environ.get("RUNTIME_DIRECTORY")  # systemd removes it after the stop hook.
    return Path(folder, "start.json") if folder else None


def named_robot(robot_source: str | None, policy_source: str | None, policy_chooses: bool) -> Robot | None:
    """The one that the options give. A user's own has no config, so its policy file always names it."""
    if robot_source:
        return load_robot(robot_source)
    if policy_source and (policy_chooses or Path(policy_source).is_file()):
        robot = load_policy(policy_source).robot
        return robot if policy_chooses or robot.description else None
    return None


def run_controller(
    config: Config, hal: str, chosen_socket: Path | None, dry_run: bool, own: Robot | None = None
) -> None:
    """`own` takes the place of the config's robot."""
    robot, clock = own or load_robot(config.robot), RealClock()
    if own and hal == "hardware":
        raise no_drivers(own.name)
    if own and not config.policy:
        raise untrained(own)
    policy = chosen_policy(robot, config)
    robot = robot.carrying(policy.metadata.payload)
    Scheduler(robot, policy, simulated=hal != "hardware")  # Its refusals come before any port is opened.
    blank = Calibration.blank(robot)
    calibration = load_calibration(config.calibration_file, robot) if hal == "hardware" else blank
    path = socket_path(chosen_socket, config.socket)
    with _background_log(), listen(path) as listener:
        if start_file := _start_file():
            start_file.write_text(_Start(config=config, calibration=calibration).model_dump_json())
        writer = LogWriter(
            config.recorder.folder or default_folder(),
            round(config.recorder.max_megabytes * 1e6),
            robot,
            {"hal": hal, "dry_run": str(dry_run), "calibration": calibration.text()},
        )
        with closing(_open_devices(robot, config, hal, clock, calibration)) as devices:
            controller = Controller(robot, devices, clock, policy, config, dry_run=dry_run)
            for number in SIT_DOWN_SIGNALS:  # Until the loop takes them over.
                signal.signal(number, lambda *_: controller.shutdown())
            mode = f"{hal}, {devices.board} board" + ", dry run" * dry_run
            log.info("%s (%s) is limp, with the policy %s", robot.name, mode, policy.name)
            if calibration != blank:
                log.info("calibrated by %s", config.calibration_file)
            asyncio.run(operate_until_signalled(controller, listener, writer))


def release_servos(config_path: Path | None, robot_name: str | None, hal: str) -> str:
    if (start_file := _start_file()) and start_file.exists():
        start = _Start.model_validate_json(start_file.read_bytes())
        config, calibration = start.config, start.calibration
    else:
        config, calibration = read_config(config_path, robot=robot_name), None
    robot, clock = load_robot(config.robot), RealClock()
    with closing(_open_devices(robot, config, hal, clock, calibration)) as devices:
        return release(robot, devices, clock)


async def operate_until_signalled(controller: Controller, listener: socket.socket, writer: LogWriter) -> None:
    loop = asyncio.get_running_loop()
    for number in SIT_DOWN_SIGNALS:
        loop.add_signal_handler(number, controller.shutdown)
    # A suspended controller would leave the servos holding, with nothing watching them.
    loop.add_signal_handler(signal.SIGTSTP, log.info, "Ctrl-Z is ignored; Ctrl-C sits the robot down")
    gc.freeze()  # A full collection of all that the imports made would cost a tick.
    log.info("listening on %s; recording to %s", listener.getsockname(), writer.folder)
    await operate(controller, listener, writer)


async def operate(controller: Controller, listener: socket.socket, writer: LogWriter) -> None:
    """Tick, serve clients and record, until the controller has shut down."""
    with closing(Recorder(writer)) as recorder, closing(Notifier()) as notifier:
        controller.observers += [notifier, _log_events, recorder]
        server = Server(controller, listener, warning=lambda: recorder.problem)
        serving = asyncio.create_task(server.serve())
        try:
            await controller.run()
        finally:
            serving.cancel()
            await asyncio.wait([serving])


def _open_devices(
    robot: Robot, config: Config, hal: str, clock: Clock, calibration: Calibration | None = None
) -> Devices:
    if hal == "hardware":
        return connect(robot, config, clock, calibration=calibration)
    body = None
    if hal == "sim":
        from tools.simulation import PhysicsBody

        body = PhysicsBody(robot)
    return connect(robot, config, clock, emulate(robot, clock, body, board=config.board))


def _log_events(tick: Tick) -> None:
    for event in tick.events:
        log.info("%s", event)


@contextmanager
def _background_log() -> Iterator[None]:
    """Standard error may be a stalled SSH link, so a thread does the writing."""
    lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[QueueHandler(lines)])
    printer = QueueListener(lines, logging.StreamHandler())
    printer.start()
    try:
        yield
    finally:
        printer.stop()
