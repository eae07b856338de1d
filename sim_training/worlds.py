"""Draw each robot's world: its own build and servos, and the ground in front of it."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hal.description import Robot, ServoFigures, Span
from hal.settings import Settings
from sim_training.physics import rough
from sim_training.physics.table import Table

Chance = Annotated[float, Field(ge=0, le=1)]


class WeakServo(Settings):
    share: Chance
    """Of the robots that have one."""
    strength: Span


class ContactSpans(Settings):
    stiffness: Span
    damping: Span


class WorldSpans(Settings):
    """Each figure is drawn evenly from its span. `Table` explains them."""

    friction: Span
    stiffness: Span
    payload: Span
    mass_shift: Span
    thigh_stretch: Span
    supply: Span
    servo: ServoFigures
    link_mass: Span | None = None
    roughness: Span | None = None
    rough_share: Chance | None = None
    """The share of robots that get that roughness, if not all."""
    regulated_share: Chance | None = None
    """The share of robots whose servos are `regulated`, with the least rotor inertia and no friction."""
    regulated_contacts: ContactSpans | None = None
    """Their own contacts."""
    regulated_boost: Span | None = None
    """A factor on their torque and gain. At 2, on stiff, damped contacts, they hop as in PyBullet."""
    weak_servo: WeakServo | None = None


class JoistSpans(Settings):
    first: Span = (0.45, 0.6)
    spacing: Span = (0.406, 0.406)
    width: Span = (0.038, 0.038)
    height: Span = (0.089, 0.089)
    angle: Span = (0.0, 0.0)
    """Of their normal, anticlockwise from x. `first` is measured along x."""


NO_JOISTS = JoistSpans(height=(0.0, 0.0))
STANDARD_FRICTION = (0.6, 1.1)
THESIS_ROUGHNESS = 0.028
"""De Jong's 0.035 m, as the code that he used turns it into heights."""


def trial_spans(robot: Robot, roughness: float = 0.0) -> WorldSpans:
    """The worlds of the standard courses. The emulated battery sets the supply."""
    return WorldSpans(
        friction=STANDARD_FRICTION,
        stiffness=(1.0, 1.0),
        payload=robot.settings.payload,
        mass_shift=(0.0, 0.0),
        thigh_stretch=(1.0, 1.0),
        supply=(1.0, 1.0),
        servo=robot.settings.servo,
        roughness=(roughness, roughness) if roughness else None,
    )


def training_spans(robot: Robot) -> WorldSpans:
    """Wider than a trial's, and with all that we do not know about the real robot."""
    settings, mass, shift = robot.settings, robot.trunk.inertia.mass, 0.12 * robot.trunk.size.min()
    # Down to almost none: a policy that leans on its servos' sluggishness races on quicker ones.
    lightest, heaviest = settings.servo.rotor_inertia
    return WorldSpans(
        friction=(0.5, 1.25),
        stiffness=(0.8, 2.4),
        payload=(-0.05 * mass, 1.5 * settings.payload[1]),
        mass_shift=(-shift, shift),
        thigh_stretch=settings.thigh_stretch,
        supply=(
            settings.battery.low / settings.battery.rated,
            settings.battery.full / settings.battery.rated,
        ),
        servo=settings.servo.model_copy(update={"rotor_inertia": (lightest / 6, heaviest)}),
    )


def draw_world(table: Table, ids: np.ndarray, spans: WorldSpans, rng: np.random.Generator) -> None:
    _draw_rows(table, ids, (*spans, *spans.servo), rng)
    if spans.roughness:
        table.rough_seed[ids] = rng.integers(rough.SEEDS, size=len(ids))
    if spans.rough_share is not None:
        table.roughness[ids] *= rng.random(len(ids)) < spans.rough_share
    if weak := spans.weak_servo:
        chosen, joints = ids[rng.random(len(ids)) < weak.share], table.strength.shape[1]
        table.strength[ids] = 1
        table.strength[chosen, rng.integers(joints, size=len(chosen))] = rng.uniform(
            *weak.strength, len(chosen)
        )
    if spans.regulated_share:
        table.regulated[ids] = regulated = rng.random(len(ids)) < spans.regulated_share
        table.damping[ids] = 0
        _draw_regulated(table, ids[regulated], spans, rng)
    # A real servo does one or the other.
    table.ramp_from_measured[ids] = table.ramp_from_measured[ids].round()


def _draw_regulated(table: Table, ids: np.ndarray, spans: WorldSpans, rng: np.random.Generator) -> None:
    table.rotor_inertia[ids], table.dry_friction[ids] = spans.servo.rotor_inertia[0], 0
    _draw_rows(table, ids, spans.regulated_contacts or (), rng)
    if spans.regulated_boost:
        boost = rng.uniform(*spans.regulated_boost, len(ids))
        table.torque_share[ids] *= boost
        table.gain[ids] *= boost


def _draw_rows(
    table: Table, ids: np.ndarray, figures: Iterable[tuple[str, Any]], rng: np.random.Generator
) -> None:
    """Those of the figures that are set, and are spans of the table's rows."""
    for name, span in figures:
        if span and hasattr(table, name):
            view = getattr(table, name)
            view[ids] = rng.uniform(span[0], span[1], (len(ids), *view.shape[1:]))


def draw_joists(table: Table, ids: np.ndarray, spans: JoistSpans, rng: np.random.Generator) -> None:
    first, spacing, width, height, angle = (rng.uniform(low, high, len(ids)) for _, (low, high) in spans)
    table.joist_normal[ids] = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    table.joist_first[ids] = first * np.cos(angle)
    table.joist_spacing[ids], table.joist_width[ids], table.joist_height[ids] = spacing, width, height
