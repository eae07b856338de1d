"""Mistakes of assembly, planted in an emulated robot of any board."""

import math

from hal import rotations
from hal.errors import SkitterError
from hal.mock.emulation import Emulation

FORMS = (
    "swapped:JOINT,JOINT",
    "doubled:JOINT,JOINT",
    "reversed:JOINT",
    "missing:JOINT",
    "id:JOINT,ID",
    "horn:JOINT,DEGREES",
    "scale:JOINT,FACTOR",
    "trim:JOINT,TICKS",
    "imu:ROLL,PITCH,YAW",
)


def plant(emulation: Emulation, fault: str) -> None:
    """`fault` has one of the FORMS, such as `reversed:left_front_femur`. docs/rig.md explains each."""
    servos, names = emulation.servos, emulation.robot.joint_names

    def joint(name: str) -> int:
        if name not in names:
            raise SkitterError(f"{fault}: no joint is called {name!r}; choose from {', '.join(names)}")
        return names.index(name)

    def number(text: str, lowest: float, highest: float) -> float:
        try:
            if lowest <= (value := float(text)) <= highest:
                return value
        except ValueError:
            pass
        raise SkitterError(f"{fault}: {text!r} must be a number from {lowest:g} to {highest:g}")

    kind, _, rest = fault.partition(":")
    match kind, *(part.strip() for part in rest.split(",")):
        case "swapped", first, second:
            a, b = joint(first), joint(second)
            servos.ids[a], servos.ids[b] = servos.ids[b], servos.ids[a]
        case "doubled", first, second:
            servos.ids[joint(first)] = servos.ids[joint(second)]
        case "reversed", name:
            servos.radians_per_tick[joint(name)] *= -1
        case "missing", name:
            servos.dead.add(joint(name))
        case "id", name, servo:
            servos.ids[joint(name)] = round(number(servo, 0, 253))
        case "horn", name, degrees:
            servos.centre[joint(name)] += math.radians(number(degrees, -90, 90))
        case "scale", name, factor:
            servos.radians_per_tick[joint(name)] *= number(factor, 0.25, 4)
        case "trim", name, ticks:
            servos.trims[joint(name)] = round(number(ticks, -125, 125))
        case "imu", roll, pitch, yaw:
            angles = (math.radians(number(angle, -360, 360)) for angle in (roll, pitch, yaw))
            emulation.imu.body_to_chip = emulation.imu.body_to_chip @ rotations.from_euler(*angles).T
        case _:
            raise SkitterError(f"{fault!r} is no fault; use {', '.join(FORMS)}")
