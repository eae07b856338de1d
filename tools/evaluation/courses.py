"""The standard courses."""

import math
from dataclasses import dataclass, field, replace

from hal.errors import SkitterError
from sim_training.worlds import NO_JOISTS, THESIS_ROUGHNESS, JoistSpans

_MIN_SPACING = 0.2  # The engines look for contacts with the nearest few joists only.
_MAX_ANGLE = 60


@dataclass(frozen=True)
class Course:
    name: str
    seconds: float
    joists: JoistSpans
    roughness: float = field(default=0.0, repr=False)

    @property
    def has_joists(self) -> bool:
        return self.joists.height[1] > 0


COURSES = {
    course.name: course
    for course in (
        Course("flat", 15, NO_JOISTS),
        Course("joists-2x4", 15, JoistSpans(height=(0.089, 0.089))),
        Course("joists-2x6", 15, JoistSpans(height=(0.140, 0.140))),
        Course("joists-2x8", 15, JoistSpans(height=(0.184, 0.184))),
        Course("rough", 20, NO_JOISTS, THESIS_ROUGHNESS),
    )
}


def find_course(name: str, spacing: float | None = None, degrees: float | None = None) -> Course:
    if name not in COURSES:
        raise SkitterError(f"unknown course {name!r}; choose from {', '.join(COURSES)}")
    course, changes = COURSES[name], {}
    if spacing is not None:
        if not _MIN_SPACING <= spacing <= 5:
            raise SkitterError(f"--spacing is in metres, from {_MIN_SPACING} to 5, not {spacing:g}")
        changes["spacing"] = (spacing, spacing)
    if degrees is not None:
        if not abs(degrees) <= _MAX_ANGLE:
            raise SkitterError(f"--angle is in degrees, up to {_MAX_ANGLE} either way, not {degrees:g}")
        changes["angle"] = (math.radians(degrees), math.radians(degrees))
    if changes and not course.has_joists:
        raise SkitterError(f"{name} has no joists for --spacing or --angle to change")
    return replace(course, joists=course.joists.model_copy(update=changes))
