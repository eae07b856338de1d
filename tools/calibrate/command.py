"""`skitter calibrate` as a process: its checks beforehand, its signals and its last words."""

import signal
import tempfile
from pathlib import Path

from controller.config import Config
from hal.errors import SkitterError
from hal.files import require_writable
from tools.calibrate.owner import Person, StandIn
from tools.calibrate.session import Session
from tools.doctor.examine import stage
from tools.doctor.port import who_holds_port
from tools.signals import STOP_SIGNALS


def run_calibration(config: Config, hal: str, joints: list[str], imu: bool, new_servo: str | None) -> None:
    def run(session: Session) -> None:
        if new_servo is not None:
            session.new_servo(new_servo)
        elif joints or imu:
            session.parts(joints, imu)
        else:
            session.everything()

    if new_servo is not None and (joints or imu):
        raise SkitterError(
            "--new-servo goes alone; measure the joint afterwards, with every servo plugged in"
        )
    clock, emulation = stage(config, hal)
    if emulation:
        with tempfile.TemporaryDirectory() as folder:
            rehearsal = config.model_copy(update={"state_folder": Path(folder)})
            run(session := Session(rehearsal, clock, StandIn(emulation, clock, print), emulation))
            print(f"\n{session.path.read_text()}\nThat was a rehearsal: nothing was saved.")
        return
    if held := who_holds_port(config):
        raise SkitterError(f"{held.detail}; {held.fix}")
    require_writable(config.state)
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    try:
        run(session := Session(config, clock, Person()))
    except KeyboardInterrupt:
        raise SkitterError("interrupted; run the same command to carry on") from None
    print(f"Saved {session.path}. The controller reads it when it starts.")


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C, or the second hang-up of a lost connection, must not cut the release short."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt
