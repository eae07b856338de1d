"""One calibration, from the first question to the saved file."""

from collections.abc import Sequence
from contextlib import closing

from controller.config import Config
from controller.wiring import connect
from hal.calibrated_servos import OutOfDate
from hal.calibration import (
    Calibration,
    CalibrationError,
    JointCalibration,
    load_calibration,
    save_calibration,
)
from hal.clock import Clock
from hal.description import load_robot
from hal.devices import Answer, Devices, Servos
from hal.errors import SkitterError
from hal.files import write_atomically
from hal.mock import Emulation
from tools.calibrate import powered
from tools.calibrate.imu import describe_imu, measure_imu
from tools.calibrate.joints import JointGauge, describe, misfit, shifted, trim_shift
from tools.calibrate.owner import Owner, Request
from tools.doctor.servos import best_answer, census, stray_ids

PREPARE = "Rest the robot's body on a box, so that no leg can touch anything. The servos will go limp."
LOOK = "Did all legs stand alike, with the feet at one height and the left side mirroring the right?"


class Session:
    """The saved file changes only once the result has passed its check. Until then, a draft has each step."""

    def __init__(
        self, config: Config, clock: Clock, owner: Owner, emulation: Emulation | None = None
    ) -> None:
        self._config, self._clock, self._owner, self._emulation = config, clock, owner, emulation
        self._robot = robot = load_robot(config.robot)
        self._blank = Calibration.blank(robot)
        self.path = config.calibration_file
        self.draft = self.path.with_suffix(".draft.toml")

    def everything(self) -> None:
        work = self._resumed() or self._blank
        with closing(self._open()) as devices:
            self._prepare(devices.servos)
            gauge = JointGauge(self._robot, devices.servos, self._clock, self._owner)
            while todo := work.unmeasured():
                save_calibration(work := self._measure_joint(gauge, work, todo[0]), self.draft)
            if work.imu is None:
                save_calibration(work := self._measure_imu(devices, work), self.draft)
        try:
            self._save(self._check(work, self._robot.joint_names))
        except powered.JointFailed as error:
            self._drop_from_draft([error.name])
            raise
        self.draft.unlink(missing_ok=True)

    def parts(self, joints: Sequence[str], imu: bool) -> None:
        """Measure only these, and keep the rest."""
        work, todo, done = self._saved(), self._known(joints), []
        if todo:
            todo += [name for name in self._out_of_date(work) if name not in todo]
        with closing(self._open()) as devices:
            if todo:
                self._prepare(devices.servos)
            gauge = JointGauge(self._robot, devices.servos, self._clock, self._owner)
            while todo:
                before, work = work, self._measure_joint(gauge, work, name := todo.pop(0))
                done.append(name)
                displaced = [
                    other for other in work.unmeasured() if work.joints[other] != before.joints[other]
                ]
                todo += [other for other in displaced if other not in todo]
            if imu:
                work = self._measure_imu(devices, work)
        self._save(self._check(work, list(dict.fromkeys(done))) if done else work)
        self._drop_from_draft(done)

    def new_servo(self, name: str) -> None:
        """Give it the joint's id. The old servo's zero is forgotten, since the new horn sits otherwise."""
        work = self._saved()
        wanted = work.joints[self._known([name])[0]].servo
        with closing(self._open()) as devices:
            servos = devices.servos
            if servos.boots_holding:
                servos.change_id(wanted, wanted)  # The board's own refusal says what to do instead.
            found = self._find_new_servo(servos, wanted)
            if not self._owner.agrees(f"Is servo {found} the new {name}? It will have the id {wanted}."):
                raise SkitterError("nothing was changed")
            self._save(_forget(work, [name]))
            self._drop_from_draft([name])
            if found != wanted:
                servos.change_id(found, wanted)
        self._owner.say(
            f"It has the id {wanted}. With every servo plugged in: skitter calibrate --joint {name}"
        )

    def _find_new_servo(self, servos: Servos, wanted: int) -> int:
        known = [servo for servo in self._robot.servo_ids if best_answer(servos, servo) is not Answer.SILENT]
        strays = stray_ids(self._robot, servos)
        if len(strays) == 1 and wanted not in known:
            return strays[0]
        if len(known + strays) == 1 and (lone := servos.lone_id()) is not None:
            return lone
        raise SkitterError(
            "cannot tell which servo is the new one; switch off, unplug all others, and run this again"
        )

    def _open(self, calibration: Calibration | None = None) -> Devices:
        return connect(self._robot, self._config, self._clock, self._emulation, calibration or self._blank)

    def _out_of_date(self, calibration: Calibration) -> list[str]:
        """Left as they are, these joints would fail the check of any other."""
        try:
            self._open(calibration).close()
        except OutOfDate as error:
            return error.joints
        return []

    def _known(self, names: Sequence[str]) -> list[str]:
        if odd := [name for name in names if name not in self._robot.joint_names]:
            raise SkitterError(
                f"no joint is called {odd[0]!r}; choose from {', '.join(self._robot.joint_names)}"
            )
        return list(dict.fromkeys(names))

    def _saved(self) -> Calibration:
        return load_calibration(self.path, self._robot)

    def _drafted(self) -> Calibration:
        try:
            return load_calibration(self.draft, self._robot)
        except CalibrationError:
            return self._blank

    def _resumed(self) -> Calibration | None:
        if (draft := self._drafted()) == self._blank:
            return None
        count = len(draft.joints) - len(draft.unmeasured())
        return draft if self._owner.agrees(f"Carry on from the {count} joints measured last time?") else None

    def _drop_from_draft(self, names: Sequence[str]) -> None:
        if (draft := self._drafted()) != self._blank:
            save_calibration(_forget(draft, names), self.draft)

    def _prepare(self, servos: Servos) -> None:
        if troubles := census(self._robot, servos):
            raise SkitterError(f"{troubles[0].check}: {troubles[0].detail}; {troubles[0].fix}")
        self._owner.do(Request(PREPARE))
        powered.make_limp(self._robot, servos, self._clock)
        self._owner.say("Turn each joint gently, and never force one. Left and right are the robot's own.")

    def _measure_joint(self, gauge: JointGauge, work: Calibration, name: str) -> Calibration:
        joint = gauge.measure(name, work.reads_include_trim)
        self._owner.say(f"  {name}: {describe(self._robot, name, joint)}")
        # Whichever joint had this servo gets the one that is left over, until it is measured itself.
        other, old = next(pair for pair in work.joints.items() if pair[1].servo == joint.servo)
        return work.with_joints(
            {other: JointCalibration(servo=work.joints[name].servo, sign=old.sign), name: joint}
        )

    def _measure_imu(self, devices: Devices, work: Calibration) -> Calibration:
        imu = measure_imu(devices.imu, self._clock, self._owner)
        self._owner.say(f"  IMU: {describe_imu(imu, devices.imu_to_body)}")
        return work.model_copy(update={"imu": imu})

    def _check(self, work: Calibration, names: Sequence[str]) -> Calibration:
        robot, clock, owner = self._robot, self._clock, self._owner
        if not owner.agrees(
            "The check moves each joint a little, slowly. Are the legs free, and your hands clear?"
        ):
            raise SkitterError("without the check, the calibration in use stays as it was")
        work = self._settle_trim(work)
        with closing(self._open(work)) as devices:
            for name in names:
                owner.say(f"  moving {name}")
                powered.nudge(robot, devices, clock, name)
            if work.unmeasured() or not owner.agrees(
                "Move all legs slowly to the standing pose, for a look?"
            ):
                return work
            powered.show_stand(robot, devices, clock)
        if not owner.agrees(LOOK):
            self._drop_from_draft(self._doubted())
            raise SkitterError("the calibration in use stays as it was; run this again to measure those anew")
        return work

    def _doubted(self) -> list[str]:
        names = self._robot.joint_names
        legs = [names[first : first + 3] for first in range(0, len(names), 3)]
        wrong = (leg for leg in legs if self._owner.agrees(f"Was {leg[0].rpartition('_')[0]} wrong?"))
        return [name for leg in wrong for name in leg]

    def _settle_trim(self, work: Calibration) -> Calibration:
        """A zero that was read with the servo's trim in it would otherwise apply that trim a second time."""
        with closing(self._open()) as devices:
            if not work.reads_include_trim and powered.reads_include_trim(self._robot, devices, self._clock):
                measured = {name: joint for name, joint in work.joints.items() if joint.stored_trim_degrees}
                work = work.with_joints(
                    {name: shifted(joint, trim_shift(joint)) for name, joint in measured.items()}
                )
                work = work.model_copy(update={"reads_include_trim": True})
            gauge = JointGauge(self._robot, devices.servos, self._clock, self._owner)
        if misfits := [name for name, joint in work.joints.items() if not gauge.fits(name, joint)]:
            self._drop_from_draft(misfits)
            raise SkitterError(misfit(misfits[0], work.joints[misfits[0]]))
        return work

    def _save(self, work: Calibration) -> None:
        if self.path.is_file():
            write_atomically(self.path.with_suffix(".previous.toml"), self.path.read_bytes())
        save_calibration(work, self.path)


def _forget(calibration: Calibration, names: Sequence[str]) -> Calibration:
    joints = calibration.joints
    return calibration.with_joints(
        {n: JointCalibration(servo=joints[n].servo, sign=joints[n].sign) for n in names}
    )
