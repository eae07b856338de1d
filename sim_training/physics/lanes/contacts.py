"""Capsules against the ground. Points are in world axes, measured from the trunk's origin."""

from numba.extending import register_jitable

from sim_training.physics import rough, rows
from sim_training.physics.lanes.algebra import (
    Inertia,
    Spatial,
    Vector,
    add,
    add_inertias,
    choose,
    cross,
    dot,
    load_vector,
    outer_spatial,
    point_mass,
    scale,
    scale_spatial,
    store_vector,
    sub,
    zero,
)
from sim_training.physics.lanes.simd import (
    Lane,
    Rows,
    absolute,
    any_lane,
    compiled,
    inline,
    load,
    maximum,
    minimum,
    rint,
    splat,
    sqrt,
    store,
    where,
)

for _shared in (rough.plateaus, rough.locate, rough.blend, rough.fields, rough.surface):
    register_jitable(forceinline=True)(_shared)

Body = tuple[Inertia, Spatial]
"""An articulated inertia and its bias force."""
Touch = tuple[Vector, Vector, Lane]
"""The point of a capsule's axis that is nearest the ground, the ground's normal, and the overlap."""

_DAMPING_TIME = 0.01  # A contact's damping is this times its stiffness.

# The ground as seen from the trunk, worked out once a step.
(
    _NORMAL_X,
    _NORMAL_Y,
    _FIRST,
    _SPACING,
    _PER_SPACING,
    _HALF_WIDTH,
    _TOP,
    _FLOOR,
    _FRICTION,
    _STIFFNESS,
    _DAMPING,
    _STEP_TIME,
    _ROUGHNESS,
    _ROUGH_SEED,
    _X,
    _Y,
    _HIGHEST,
    _PROBE,
) = range(18)
GROUND_ROWS = _PROBE + 4


@inline
def survey(ground: Rows, robot: Rows, position: Vector, stiffness: float, step_time: float) -> None:
    normal_x, normal_y = load(robot, rows.JOIST_NORMAL), load(robot, rows.JOIST_NORMAL + 1)
    height = load(robot, rows.JOIST_HEIGHT)
    store(ground, _NORMAL_X, normal_x)
    store(ground, _NORMAL_Y, normal_y)
    store(ground, _FIRST, load(robot, rows.JOIST_FIRST) - position[0] * normal_x - position[1] * normal_y)
    store(ground, _SPACING, load(robot, rows.JOIST_SPACING))
    store(ground, _PER_SPACING, 1.0 / load(robot, rows.JOIST_SPACING))
    store(ground, _HALF_WIDTH, 0.5 * load(robot, rows.JOIST_WIDTH))
    store(ground, _TOP, where(height < 1e-6, -1.0, height) - position[2])
    store(ground, _FLOOR, 0.0 - position[2])
    store(ground, _FRICTION, load(robot, rows.FRICTION))
    store(ground, _STIFFNESS, load(robot, rows.STIFFNESS) * stiffness)
    store(ground, _DAMPING, load(robot, rows.DAMPING) + _DAMPING_TIME)
    store(ground, _STEP_TIME, step_time)
    store(ground, _ROUGHNESS, load(robot, rows.ROUGHNESS))
    store(ground, _ROUGH_SEED, load(robot, rows.ROUGH_SEED))
    store(ground, _X, position[0])
    store(ground, _Y, position[1])
    store(ground, _HIGHEST, maximum(height, load(robot, rows.ROUGHNESS)) - position[2])


@inline
def within_reach(ground: Rows, depth: Lane) -> bool:
    """Whether any ground of any robot rises to this far below its trunk's origin."""
    return any_lane(0.0 - depth < load(ground, _HIGHEST))


@inline
def below_joist_top(ground: Rows, height: Lane) -> bool:
    return any_lane(height < load(ground, _TOP))


@compiled
def _probe_rough(ground: Rows) -> None:
    """Turns the point in the probe's rows into the normal of the ground under it, and its distance above.

    It is called, not inlined: one copy keeps the kernel small.
    """
    x, y, z = load_vector(ground, _PROBE, 1)
    height, slope_x, slope_y = rough.surface(
        x + load(ground, _X), y + load(ground, _Y), load(ground, _ROUGH_SEED), load(ground, _ROUGHNESS)
    )
    upward = 1.0 / sqrt(1.0 + slope_x * slope_x + slope_y * slope_y)
    store_vector(ground, _PROBE, 1, (0.0 - slope_x * upward, 0.0 - slope_y * upward, upward))
    store(ground, _PROBE + 3, (z - load(ground, _FLOOR) - height) * upward)


@inline
def floor_touch(ground: Rows, centre: Vector, radius: Lane, uneven: bool) -> Touch:
    """Uneven ground counts as the plane that touches it straight under the centre."""
    if uneven:
        store_vector(ground, _PROBE, 1, centre)
        _probe_rough(ground)
        return centre, load_vector(ground, _PROBE, 1), radius - load(ground, _PROBE + 3)
    return centre, (splat(0.0), splat(0.0), splat(1.0)), radius + load(ground, _FLOOR) - centre[2]


@inline
def _cross_section(ground: Rows, start: Vector, end: Vector) -> tuple[Lane, Lane, Lane, Lane]:
    """A segment seen along the nearest joist: its start from the middle of the joist's top, and its run."""
    normal_x, normal_y = load(ground, _NORMAL_X), load(ground, _NORMAL_Y)
    across = start[0] * normal_x + start[1] * normal_y - load(ground, _FIRST)
    run = (end[0] - start[0]) * normal_x + (end[1] - start[1]) * normal_y
    joist = maximum(rint((across + 0.5 * run) * load(ground, _PER_SPACING)), 0.0)
    return across - joist * load(ground, _SPACING), start[2] - load(ground, _TOP), run, end[2] - start[2]


@inline
def _remoteness(across: Lane, up: Lane, half_width: Lane) -> Lane:
    """Ranks points by their signed distance from a joist, with no square root."""
    beside = absolute(across) - half_width
    out, over = maximum(beside, 0.0), maximum(up, 0.0)
    return out * out + over * over + minimum(maximum(beside, up), 0.0)


@inline
def joist_touch(ground: Rows, start: Vector, end: Vector, radius: Lane) -> Touch:
    """The nearest point is opposite one of the joist's top edges, or is the end; the start is another's."""
    across, up, run, rise = _cross_section(ground, start, end)
    half_width = load(ground, _HALF_WIDTH)
    per_length = 1.0 / (run * run + rise * rise + 1e-9)
    middle, spread = (0.0 - across * run - up * rise) * per_length, half_width * run * per_length
    near = minimum(maximum(middle - spread, 0.0), 1.0)
    far = minimum(maximum(middle + spread, 0.0), 1.0)
    near_rank = _remoteness(across + near * run, up + near * rise, half_width)
    far_rank = _remoteness(across + far * run, up + far * rise, half_width)
    end_rank = _remoteness(across + run, up + rise, half_width)
    share = where(end_rank < minimum(near_rank, far_rank), 1.0, where(near_rank < far_rank, near, far))

    across, up = across + share * run, up + share * rise
    beside = absolute(across) - half_width
    out, over = maximum(beside, 0.0), maximum(up, 0.0)
    distance = sqrt(out * out + over * over)
    inside, per_distance = distance < 1e-9, 1.0 / maximum(distance, 1e-9)
    sideways = where(inside, where(up < beside, 1.0, 0.0), out * per_distance)
    upward = where(inside, 1.0 - sideways, over * per_distance)
    sideways = where(across < 0.0, 0.0 - sideways, sideways)
    normal = sideways * load(ground, _NORMAL_X), sideways * load(ground, _NORMAL_Y), upward
    overlap = radius - distance - minimum(maximum(beside, up), 0.0)
    return add(start, scale(sub(end, start), share)), normal, overlap


@inline
def press(
    ground: Rows, body: Body, velocity: Spatial, touch: Touch, radius: Lane, grip: Vector
) -> tuple[Body, Vector, Vector]:
    """A spring and damper, with a tangential spring (`grip` is its stretch) that slips at Coulomb's limit.

    Returns the body with the contact joined to it, the force, and the new grip.
    """
    centre, normal, overlap = touch
    step_time, stiffness, damping = load(ground, _STEP_TIME), load(ground, _STIFFNESS), load(ground, _DAMPING)
    point = sub(centre, scale(normal, radius))
    motion = add(velocity[1], cross(velocity[0], point))
    parting = dot(motion, normal)
    sliding = sub(motion, scale(normal, parting))
    pressure = stiffness * maximum(overlap - (step_time + damping) * parting, 0.0)
    pressure = where(overlap < 0.0, 0.0, pressure)

    grip = add(sub(grip, scale(normal, dot(grip, normal))), scale(sliding, step_time))
    drag = scale(add(grip, scale(sliding, damping)), stiffness)
    stuck = minimum(load(ground, _FRICTION) * pressure / sqrt(dot(drag, drag) + 1e-12), 1.0)
    force = sub(scale(normal, pressure), scale(drag, stuck))

    # Integrating the spring implicitly amounts to added mass. Along the tangent it counts only as far as
    # the contact sticks, or slides would run too long.
    mass = where(pressure < 1e-9, 0.0, stiffness * (step_time * (step_time + damping)))
    lever = cross(point, normal), normal
    inertia = add_inertias(body[0], point_mass(mass * stuck, point))
    inertia = add_inertias(inertia, outer_spatial(lever, scale_spatial(lever, mass - mass * stuck)))
    return (
        (inertia, (sub(body[1][0], cross(point, force)), sub(body[1][1], force))),
        force,
        scale(grip, stuck),
    )


@inline
def _near(ground: Rows, start: Vector, end: Vector, radius: Lane) -> bool:
    across, up, run, rise = _cross_section(ground, start, end)
    beside = absolute(across + 0.5 * run) - 0.5 * absolute(run) - load(ground, _HALF_WIDTH)
    above_floor = end[2] - load(ground, _FLOOR) - load(ground, _ROUGHNESS)
    return any_lane(minimum(maximum(beside, up + minimum(rise, 0.0)), above_floor) < radius)


@inline
def bump(
    ground: Rows, body: Body, velocity: Spatial, start: Vector, end: Vector, radius: Lane, uneven: bool
) -> tuple[Body, Lane]:
    """For parts that seldom touch: one contact, the deepest, with no grip. Also returns the force's size."""
    size = splat(0.0)
    if within_reach(ground, radius - minimum(start[2], end[2])) and _near(ground, start, end, radius):
        floor, joist = floor_touch(ground, end, radius, uneven), joist_touch(ground, start, end, radius)
        overlap = maximum(floor[2], joist[2])
        if any_lane(0.0 - overlap < 0.0):
            on_floor = joist[2] < floor[2]
            touch = choose(on_floor, floor[0], joist[0]), choose(on_floor, floor[1], joist[1]), overlap
            body, force, _ = press(ground, body, velocity, touch, radius, zero())
            size = sqrt(dot(force, force))
    return body, size
