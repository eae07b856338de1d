"""Tell a URDF's true limits from placeholders, and estimate the servo figures that no URDF has."""

import math

import numpy as np

from hal import kinematics
from hal.description import Robot, ServoFigures
from sim_training.physics.engine import GRAVITY
from tools.importing.request import Findings, Supplied, some
from tools.importing.source import Body

UNLIMITED = 2 * math.pi
_TORQUES = 0.02, 4.0  # Of weight times leg length. Real robots have 0.2 to 1.
_SPEEDS = 2.0, 60.0  # rad/s
_STALL_ERROR = 0.08  # rad, of the stiffest servo
_SAG = 0.035  # rad that it gives way in a step, at most
PHYSICS_STEP = 0.0025


def angle_limits(joint: Body) -> tuple[float, float]:
    """Plus and minus `UNLIMITED`, if the file's mean nothing."""
    lower, upper = joint.limit("lower"), joint.limit("upper")
    if joint.joint.get("type") == "continuous" or not 0 < upper - lower < 6.2:
        return -UNLIMITED, UNLIMITED
    return lower, upper


def torques_and_speeds(
    joints: list[Body], mass: float, leg_length: float, supplied: Supplied, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    torques = np.multiply(_TORQUES, mass * GRAVITY * leg_length)
    kinds = (
        (
            "effort",
            "N m",
            supplied.torque,
            torques,
            "--torque",
            "the servos' stall torque (1 kg cm is 0.098 N m)",
        ),
        (
            "velocity",
            "rad/s",
            supplied.speed,
            _SPEEDS,
            "--speed",
            "their speed with no load (1.05 / seconds for 60°)",
        ),
    )
    figures = []
    for name, unit, given, (least, most), option, meaning in kinds:
        values = np.resize(given, len(joints)) if given else np.array([joint.limit(name) for joint in joints])
        odd = np.flatnonzero((values < least) | (values > most) | (values <= 0))
        if len(odd) and given:
            findings.notes.append(
                f"{option} {values[odd[0]]:g} is unusual: such a robot has {least:.2g} to {most:.3g} {unit}."
            )
        elif len(odd):
            value = f"{values[odd[0]]:g} {unit}" if values[odd[0]] else "missing"
            findings.needs.append(
                f"Placeholder limits: {name} is {value} on {some(joints[index].name for index in odd)}. "
                f"Give {option} with {meaning}, in {unit}: one number, or three from the hip outward"
            )
        figures.append(values)
    return figures[0], figures[1]


def torques_to_step(robot: Robot, stand: np.ndarray) -> np.ndarray:
    """What each joint has to hold while half of the feet are up."""
    levers = np.abs(kinematics.foot_jacobians(robot, stand)[:, 2].ravel())
    return levers * robot.mass * GRAVITY / (len(robot.legs) / 2)


def servo_figures(robot: Robot, stand: np.ndarray) -> ServoFigures:
    """The spans of the shipped robots' servos, scaled to this one's weakest, and stiff enough to carry it."""
    torque = min(link.stall_torque for link in robot.links)
    damping = min(link.stall_torque / link.top_speed for link in robot.links)
    gain = max(torque / _STALL_ERROR, float(torques_to_step(robot, stand).max()) / _SAG)
    gain = min(gain, damping / PHYSICS_STEP)  # Any stiffer, and the engines would ring.
    return ServoFigures(
        torque_share=(0.8, 1.0),
        speed_share=(0.8, 1.0),
        gain=(0.55 * gain, gain),
        rotor_inertia=(0.012 * damping, 0.045 * damping),
        dry_friction=(0.01 * torque, 0.04 * torque),
        backlash=(0.0, 0.01),
        delay=(0.0, 0.008),
        ramp_from_measured=(0.0, 0.0),
        trim=(-0.02, 0.02),
    )
