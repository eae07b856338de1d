"""The order of the checks. Each runs only if those that it builds on have passed."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from controller.client import Client, StatusDict
from controller.config import Config
from controller.protocol import socket_path, user_folder
from controller.servo_monitor import LEFT_HOLDING
from controller.watchdog import HOST_WARM_CELSIUS
from controller.wiring import connect, real_ports
from hal.boards import BOARDS, Pi4Board, find_board
from hal.calibration import Calibration, CalibrationError, command_to_measure, load_calibration
from hal.clock import Clock, RealClock, VirtualClock
from hal.description import Robot, load_robot
from hal.devices import Host
from hal.errors import SkitterError
from hal.mock import Emulation, emulate
from tools.doctor import computer
from tools.doctor.findings import Finding, Verdict, fail, failure, ok, skip, warn
from tools.doctor.imu import Heard, check_imu, hear_imu
from tools.doctor.port import STOP_SERVICE, uses_proxy, who_holds_port
from tools.doctor.servos import check_battery, check_bus_time, check_servos

Checks = Iterator[Finding]


def stage(config: Config, hal: str) -> tuple[Clock, Emulation | None]:
    """The clock for that `--hal`, and unless it is hardware, an emulated robot on a stand."""
    if hal == "hardware":
        return RealClock(), None
    robot, clock, body = load_robot(config.robot), VirtualClock(), None
    if hal == "sim":
        from tools.rig.stand import StandBody

        body = StandBody(robot)
    emulation = emulate(robot, clock, body, board=config.board)
    clock.sleep(1)  # A real board has been running for a while.
    return clock, emulation


def examine(
    config: Config,
    clock: Clock,
    emulation: Emulation | None = None,
    socket: Path | None = None,
    root: Path = Path("/"),
) -> Checks:
    robot = load_robot(config.robot)
    yield computer.check_system(root)
    yield (runtime := computer.check_runtime())
    rate_hz = min(robot.settings.rates_hz)
    if runtime.verdict is Verdict.OK:
        rate_hz = (yield from _check_policy(robot, config, emulation is not None)) or rate_hz
    calibration = Calibration.blank(robot)
    if emulation is None:
        yield from computer.check_wifi(root)
        calibration = yield from _check_calibration(robot, config)
        if not (yield from _check_port(config, socket, root)):
            return
    yield from examine_robot(robot, config, clock, emulation, calibration, rate_hz)


def examine_robot(
    robot: Robot,
    config: Config,
    clock: Clock,
    emulation: Emulation | None,
    calibration: Calibration,
    rate_hz: float,
) -> Checks:
    if not (board := (yield from _check_board(robot, config, clock, emulation))):
        return
    if isinstance(BOARDS[board], Pi4Board) and emulation is None:
        fix = f"add dtparam=i2c_arm=on to config.txt and load i2c-dev, or {computer.INSTALL}"
        yield (access := computer.check_access("i2c", config.ports.i2c, fix))
        if access.verdict is Verdict.FAIL:
            return
    config = config.model_copy(update={"board": board})
    try:
        try:
            devices = connect(robot, config, clock, emulation, calibration)
        except CalibrationError as error:
            yield failure("calibration", error, "skitter calibrate")
            calibration = Calibration.blank(robot)
            devices = connect(robot, config, clock, emulation, calibration)
        with closing(devices):
            robot = calibration.rewired(robot)
            yield from check_servos(robot, devices.servos, config.safety)
            heard = hear_imu(devices, clock, 1 / rate_hz)
            imu_time = heard.read_time if isinstance(heard, Heard) else 0.0
            yield from check_bus_time(robot, devices.servos, clock, imu_time, rate_hz)
            yield from check_imu(heard, devices.imu_to_body) if isinstance(heard, Heard) else [heard]
            yield from check_battery(robot, devices.servos)
            yield _check_host(devices.host)
    except SkitterError as error:
        yield failure("board", error, "check the power switch and the board's cable")


def _check_policy(robot: Robot, config: Config, simulated: bool) -> Generator[Finding, None, float | None]:
    from controller.scheduler import Scheduler
    from tools.policy_store import chosen_policy

    try:
        policy = Scheduler(robot, chosen_policy(robot, config), simulated).policy
    except SkitterError as error:
        fix = "correct policy in the config" if config.policy else "skitter policy rollback"
        yield failure("policy", error, fix)
        return None
    yield ok("policy", f"{policy.name}, at {policy.rate_hz:g} Hz")
    return policy.rate_hz


def _check_calibration(robot: Robot, config: Config) -> Generator[Finding, None, Calibration]:
    path, own = config.calibration_file, user_folder() / config.calibration_file.name
    try:
        calibration = load_calibration(path, robot)
    except SkitterError as error:
        yield failure("calibration", error, "skitter calibrate")
        return Calibration.blank(robot)
    unmeasured, imu, assumed = calibration.unmeasured(), calibration.imu, config.imu.imu_to_body()
    if not path.exists() and own.exists() and not config.state_folder:
        yield warn("calibration", f"{own} is not used, as the service cannot read it", f"copy it to {path}")
    elif len(unmeasured) == len(robot.joint_names):
        detail = "no joint is measured, so a swapped or reversed servo would go unnoticed"
        yield warn("calibration", detail, "skitter calibrate")
    elif unmeasured:
        fix = command_to_measure(unmeasured)
        yield warn("calibration", f"{len(unmeasured)} of the joints are not measured", fix)
    else:
        yield ok("calibration", str(path))
    if imu and assumed is not None and not np.allclose(imu.imu_to_body(), assumed, atol=0.2):
        detail = "its imu keys contradict the measured mounting, which is the one in use"
        yield warn("config", detail, "take imu.forward and imu.up out of the config")
    return calibration


def _check_port(config: Config, socket: Path | None, root: Path) -> Generator[Finding, None, bool]:
    """Returns whether it is free to use."""
    if uses_proxy(config):
        access = computer.check_access("port", config.ports.proxy, "sudo systemctl start esp32-proxy")
    else:
        yield computer.check_uart(root, config.ports.serial)
        access = computer.check_access("port", config.ports.serial, computer.INSTALL)
    if access.verdict is Verdict.FAIL:
        yield access
        return False
    if not (held := who_holds_port(config, root)):
        yield ok("port", f"{access.detail}, and is free")
    elif held.locked and (status := _controller_status(config, socket)):
        yield ok("port", "skitter's controller holds it")
        yield from _check_controller(status)
    else:
        yield fail("port", held.detail, held.fix)
    return not held


def _controller_status(config: Config, socket: Path | None) -> StatusDict | None:
    try:
        with Client(socket_path(socket, config.socket)) as client:
            status = client.status()
    except SkitterError:
        return None
    return status if status["robot"] == config.robot else None


def _check_controller(status: StatusDict) -> Checks:
    volts = status["battery_volts"]
    yield ok(
        "controller", f"{status['state']}, with {status['policy']}" + (f", {volts:.1f} V" if volts else "")
    )
    look = f"{STOP_SERVICE}, and run skitter doctor again"
    if status["fault"]:
        yield fail("controller", f"fault: {status['fault']}", "once its cause is gone, skitter ctl reset")
    for warning in status["warnings"]:
        cause, _, fix = warning.partition("; ")
        yield (warn if warning == LEFT_HOLDING else fail)("controller", cause, fix or look)
    yield skip("servos, imu", "the controller watches them; for each one's figures it must stop", look)


def _check_board(
    robot: Robot, config: Config, clock: Clock, emulation: Emulation | None
) -> Generator[Finding, None, str | None]:
    ports = emulation or real_ports(config)
    try:
        found = find_board(robot, ports, clock, config.ports.turnaround_ms / 1000)
    except SkitterError as error:
        yield failure("board", error, "check the power switch and the board's cable")
        return None
    if config.board in (None, found):
        yield ok("board", found)
    else:
        fix = f'set board = "{found}" in the config, or take that line out'
        yield fail("board", f"the config says {config.board}, but a {found} board is fitted", fix)
    return found


def _check_host(host: Host) -> Finding:
    undervoltage, celsius = host.health()
    if undervoltage:
        return fail("computer", "its supply is too weak", "charge the battery, and unplug USB devices")
    if celsius is not None and celsius >= HOST_WARM_CELSIUS:
        return warn("computer", f"{celsius:.0f} C", "let it cool, and check its fan")
    return ok("computer", "no undervoltage" + (f", {celsius:.0f} C" if celsius is not None else ""))
