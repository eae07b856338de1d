"""Two poses for each joint that a person can set by eye. The second is within the joint's limits."""

import math
from typing import NamedTuple


class Pose(NamedTuple):
    degrees: float
    words: str
    exact: bool = True
    """If not, it shows only which servo turns, and which way."""

    @property
    def angle(self) -> float:
        return math.radians(self.degrees)


_SIDEWAYS = "the leg points straight out to the side"
_PLUMB = Pose(0, "the leg hangs straight down, seen from the front")
_OUTWARD = "the foot is swung outward by about 20 degrees"

_POSES = {
    "front_coxa": (
        Pose(45, _SIDEWAYS),
        Pose(0, "the leg points halfway between sideways and straight ahead"),
    ),
    "middle_coxa": (Pose(-30, "the leg is swung forward by about 30 degrees", False), Pose(0, _SIDEWAYS)),
    "rear_coxa": (Pose(-45, _SIDEWAYS), Pose(0, "the leg points halfway between sideways and straight back")),
    "femur": (Pose(90, "the knee's axle is straight above the hip's"), Pose(0, "the two axles are level")),
    "tibia": (
        Pose(-45, "the foot's tip is in line with the femur's two axles"),
        Pose(45, "the foot's tip is straight below the knee, with the femur level"),
    ),
    "left_abduction": (Pose(20, _OUTWARD, False), _PLUMB),
    "right_abduction": (Pose(-20, _OUTWARD, False), _PLUMB),
    "thigh": (Pose(0, "the knee is straight below the hip"), Pose(90, "the knee is straight behind the hip")),
    "shank": (
        Pose(-90, "the foot is straight ahead of the knee, with the thigh about 30 degrees back from plumb"),
        Pose(0, "the foot is straight below the knee"),
    ),
}


def poses_of(joint_name: str) -> tuple[Pose, Pose]:
    side, end, kind = joint_name.split("_")
    return _POSES.get(f"{end}_{kind}") or _POSES.get(f"{side}_{kind}") or _POSES[kind]
