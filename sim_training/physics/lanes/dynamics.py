"""One step of a block of robots, by the articulated-body algorithm.

Everything is in one frame, with the world's axes and the trunk's origin, so inertias add without transforms.
The step is linearly implicit in one pass: a servo's damping joins its joint's inertia, and a contact joins
its link's. Joints are the servos' angles. With a knee linkage the thigh's servo turns the thigh, but carries
the shank along without turning it.

`extras` is a constant when the kernel is compiled. Without it, linkages, rough ground and regulated servos
are left out, and cost a robot that has none of them nothing.
"""

from numba.extending import register_jitable

from sim_training.physics import rows, servo
from sim_training.physics.engine import GRAVITY
from sim_training.physics.lanes import model
from sim_training.physics.lanes.algebra import (
    Matrix,
    Spatial,
    Vector,
    add,
    add_inertias,
    add_matrices,
    add_spatial,
    constant_vector,
    cross,
    diagonal,
    dot,
    dot_spatial,
    free_acceleration,
    inertia_times,
    load_vector,
    outer_spatial,
    point_mass,
    rotation_of,
    scale,
    scale_spatial,
    sine_and_cosine,
    store_vector,
    sub,
    symmetric_outer,
    times,
    transposed_times,
    zero,
)
from sim_training.physics.lanes.contacts import (
    GROUND_ROWS,
    Body,
    below_joist_top,
    bump,
    floor_touch,
    joist_touch,
    press,
    survey,
    within_reach,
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
    skip,
    splat,
    sqrt,
    store,
    where,
)

for _shared in (servo.clip, servo.follow, servo.felt_error):
    register_jitable(forceinline=True)(_shared)

Motion = tuple[Matrix, Vector, Spatial, Spatial]
"""A body's rotation, origin and velocity, and its acceleration if no joint or trunk were to accelerate."""

_STOP_STIFFNESS = 100.0  # stall torques for each radian past a hard stop
_CREEP_SPEED = 0.01  # rad/s; below it, dry friction acts as damping
_REGULATION = 5.0  # How many times less a regulated servo yields to a load that it can hold.
_MAX_SPIN = 15.0  # rad/s; a free spin of twice this diverges at a 5 ms step

# What the passes leave for each joint, after the ground's rows in the scratch.
_AXIS, _RESPONSE = 0, 6
_OWN_ACCELERATION, _SINE, _COSINE, _TORQUE, _SERVO_INERTIA, _PER_JOINT = range(12, 18)


@inline
def scratch_rows(joints: int) -> int:
    return GROUND_ROWS + joints * _PER_JOINT


@inline
def _load_spatial(scratch: Rows, row: int) -> Spatial:
    return load_vector(scratch, row, 1), load_vector(scratch, row + 3, 1)


@inline
def _store_spatial(scratch: Rows, row: int, value: Spatial) -> None:
    store_vector(scratch, row, 1, value[0])
    store_vector(scratch, row + 3, 1, value[1])


@inline
def _accumulate(robot: Rows, row: int, value: Lane) -> None:
    store(robot, row, load(robot, row) + value)


@inline
def _joint_rows(robot: Rows, joint: int) -> Rows:
    return skip(robot, rows.FIRST_JOINT + joint * rows.PER_JOINT)


@inline
def _link_at(joint: int) -> int:
    return model.FIRST_LINK + joint * model.LINK_SIZE


@inline
def _rigid_body(constants: Rows, at: int, mass: Lane, centre: Vector, motion: Motion) -> Body:
    rotation, origin, (spin, velocity), (turning, acceleration) = motion
    centre = add(origin, times(rotation, centre))
    a = times(rotation, constant_vector(constants, at + model.GYRATION_A))
    b = times(rotation, constant_vector(constants, at + model.GYRATION_B))
    own = add_matrices(diagonal(splat(constants[at + model.LEAST_MOMENT])), symmetric_outer(a, a))
    own = add_matrices(own, symmetric_outer(b, b))
    acceleration = add(acceleration, cross(turning, centre))
    force = scale(add(acceleration, cross(spin, add(velocity, cross(spin, centre)))), mass)
    moment = add(add(times(own, turning), cross(spin, times(own, spin))), cross(centre, force))
    angular, coupling, linear = point_mass(mass, centre)
    return (add_matrices(angular, own), coupling, linear), (moment, force)


@inline
def _link_body(robot: Rows, constants: Rows, joint: int, stretch: Lane, motion: Motion) -> Body:
    at = _link_at(joint)
    centre = scale(constant_vector(constants, at + model.CENTRE), stretch)
    mass = load(_joint_rows(robot, joint), rows.LINK_MASS) * constants[at + model.MASS]
    return _rigid_body(constants, at, mass, centre, motion)


@inline
def _from_parent(robot: Rows, constants: Rows, joint: int, row: int, extras: bool) -> Lane:
    """A link's angle or speed against its parent's."""
    value = load(_joint_rows(robot, joint), row)
    if extras:
        value = value - load(_joint_rows(robot, joint - 1), row) * constants[_link_at(joint) + model.LINKED]
    return value


@inline
def _join(a: Body, b: Body) -> Body:
    return add_inertias(a[0], b[0]), add_spatial(a[1], b[1])


@inline
def _outward(
    robot: Rows, scratch: Rows, constants: Rows, joint: int, origin: Vector, parent: Motion, extras: bool
) -> Motion:
    rotation, _, velocity, acceleration = parent
    frame = _link_at(joint) + model.FRAME
    x = times(rotation, constant_vector(constants, frame))
    z = times(rotation, constant_vector(constants, frame + 6))
    y = cross(z, x)
    kept = skip(scratch, scratch_rows(joint))
    sine, cosine = load(kept, _SINE), load(kept, _COSINE)
    rotation = add(scale(x, cosine), scale(y, sine)), sub(scale(y, cosine), scale(x, sine)), z
    axis = z, cross(origin, z)
    _store_spatial(kept, _AXIS, axis)
    gained = scale_spatial(axis, _from_parent(robot, constants, joint, rows.SPEED, extras))
    swept = cross(velocity[0], gained[0]), add(cross(velocity[0], gained[1]), cross(velocity[1], gained[0]))
    return rotation, origin, add_spatial(velocity, gained), add_spatial(acceleration, swept)


@inline
def _end_of(constants: Rows, joint: int, stretch: Lane, motion: Motion) -> Vector:
    return add(
        motion[1], times(motion[0], scale(constant_vector(constants, _link_at(joint) + model.END), stretch))
    )


@inline
def _past_stop(robot: Rows, constants: Rows, joint: int, extras: bool) -> Lane:
    angle, link = _from_parent(robot, constants, joint, rows.ANGLE, extras), _link_at(joint)
    return angle - servo.clip(angle, splat(constants[link + model.LOWER]), constants[link + model.UPPER])


@inline
def _servo(robot: Rows, constants: Rows, joint: int, extras: bool) -> tuple[Lane, Lane]:
    """Advances the set point. Returns the torque on the joint, and what the servo adds to its inertia."""
    state, link, step_time = _joint_rows(robot, joint), _link_at(joint), splat(constants[model.STEP_TIME])
    angle, speed = load(state, rows.ANGLE), load(state, rows.SPEED)
    set_point, goal, ramp_left, powered, wait = servo.follow(
        (
            load(state, rows.SET_POINT),
            load(state, rows.GOAL),
            load(state, rows.RAMP_LEFT),
            load(state, rows.POWERED),
        ),
        (load(state, rows.WAIT), load(state, rows.NEXT_GOAL), load(state, rows.NEXT_RAMP)),
        angle,
        load(robot, rows.RAMP_FROM_MEASURED),
        step_time,
    )
    store_vector(state, rows.SET_POINT, 1, (set_point, goal, ramp_left))
    store(state, rows.POWERED, powered)
    store(state, rows.WAIT, wait)

    rated = splat(constants[link + model.STALL_TORQUE])
    torque_share = load(robot, rows.TORQUE_SHARE) * load(state, rows.STRENGTH)
    limit = rated * torque_share * load(robot, rows.SUPPLY) * powered
    wanted = load(robot, rows.GAIN) * servo.felt_error(set_point - angle, load(robot, rows.BACKLASH))
    drive = servo.clip(wanted, 0.0 - limit, limit)
    back_emf = constants[link + model.BACK_EMF] * torque_share / load(robot, rows.SPEED_SHARE)
    if extras:
        boost = minimum(limit / (absolute(drive - back_emf * speed) + 1e-9), _REGULATION)
        boost = where(load(robot, rows.REGULATED) < 0.5, 1.0, boost)
        drive, back_emf = drive * boost, back_emf * boost
    damping = back_emf + load(robot, rows.DRY_FRICTION) / maximum(absolute(speed), _CREEP_SPEED)
    heating = (drive - back_emf * speed) * powered * constants[link + model.PER_STALL_TORQUE]
    _accumulate(state, rows.LOAD, heating)
    _accumulate(state, rows.LOAD_SQUARED, heating * heating)

    past_stop = _past_stop(robot, constants, joint, extras)
    stop = where(absolute(past_stop) < 1e-9, 0.0, rated * _STOP_STIFFNESS)
    damping = damping + 2.0 * step_time * stop
    return drive - damping * speed - stop * past_stop, load(robot, rows.ROTOR_INERTIA) + step_time * damping


@inline
def _prepare_joint(robot: Rows, scratch: Rows, constants: Rows, joint: int, extras: bool) -> None:
    """All that depends on no other body. In a loop of its own, it leaves the passes their registers."""
    kept = skip(scratch, scratch_rows(joint))
    sine, cosine = sine_and_cosine(_from_parent(robot, constants, joint, rows.ANGLE, extras))
    torque, inertia = _servo(robot, constants, joint, extras)
    store(kept, _SINE, sine)
    store(kept, _COSINE, cosine)
    store(kept, _TORQUE, torque)
    store(kept, _SERVO_INERTIA, inertia)


@inline
def _inward(scratch: Rows, joint: int, body: Body) -> Body:
    """The body as its parent feels it through the joint."""
    kept = skip(scratch, scratch_rows(joint))
    torque, servo_inertia = load(kept, _TORQUE), load(kept, _SERVO_INERTIA)
    axis = _load_spatial(kept, _AXIS)
    momentum = inertia_times(body[0], axis)
    inertia = dot_spatial(axis, momentum) + servo_inertia
    return _eliminate(kept, body, momentum, inertia, torque - dot_spatial(axis, body[1]))


@inline
def _inward_linked(robot: Rows, scratch: Rows, constants: Rows, joint: int, thigh: Body, shank: Body) -> Body:
    """`_inward` for a joint that moves two bodies along two axes: the shank's is a pure translation."""
    kept = skip(scratch, scratch_rows(joint))
    torque, servo_inertia = load(kept, _TORQUE), load(kept, _SERVO_INERTIA)
    knee_stop = splat(constants[_link_at(joint + 1) + model.STALL_TORQUE]) * _STOP_STIFFNESS
    torque = torque + _past_stop(robot, constants, joint + 1, True) * knee_stop
    turn, knee = _load_spatial(kept, _AXIS), _load_spatial(skip(scratch, scratch_rows(joint + 1)), _AXIS)
    carry = zero(), sub(turn[1], knee[1])
    _store_spatial(kept, _AXIS, carry)
    turned, carried = inertia_times(thigh[0], turn), inertia_times(shank[0], carry)
    inertia = dot_spatial(turn, turned) + dot_spatial(carry, carried) + servo_inertia
    torque = torque - dot_spatial(turn, thigh[1]) - dot_spatial(carry, shank[1])
    return _eliminate(kept, _join(thigh, shank), add_spatial(turned, carried), inertia, torque)


@inline
def _eliminate(kept: Rows, body: Body, momentum: Spatial, inertia: Lane, torque: Lane) -> Body:
    per_inertia = 1.0 / inertia
    own_acceleration = torque * per_inertia
    response = scale_spatial(momentum, 0.0 - per_inertia)
    _store_spatial(kept, _RESPONSE, response)
    store(kept, _OWN_ACCELERATION, own_acceleration)
    return _join(body, (outer_spatial(momentum, response), scale_spatial(momentum, own_acceleration)))


@inline
def _foot(
    state: Rows, ground: Rows, body: Body, motion: Motion, foot: Vector, radius: Lane, extras: bool
) -> tuple[Body, Vector]:
    """The last link holds on to floor and joist at once. `state` is the rows of the leg's first joint."""
    knee, velocity, stride = motion[1], motion[2], rows.PER_JOINT
    grip = load_vector(state, rows.FLOOR_GRIP, stride)
    body, force, grip = press(ground, body, velocity, floor_touch(ground, foot, radius, extras), radius, grip)
    store_vector(state, rows.FLOOR_GRIP, stride, grip)

    grip = zero()
    if below_joist_top(ground, minimum(knee[2], foot[2]) - radius):
        touch = joist_touch(ground, knee, foot, radius)
        if any_lane(0.0 - touch[2] < 0.0):
            held = load_vector(state, rows.JOIST_GRIP, stride)
            body, more, grip = press(ground, body, velocity, touch, radius, held)
            force = add(force, more)
    store_vector(state, rows.JOIST_GRIP, stride, grip)
    store_vector(state, rows.FOOT_FORCE, stride, add(load_vector(state, rows.FOOT_FORCE, stride), force))
    return body, force


@inline
def _leg(
    robot: Rows, scratch: Rows, constants: Rows, hip: int, trunk: Motion, extras: bool
) -> tuple[Body, Lane]:
    """The leg as the trunk feels it, and a number that is positive if it touches anything."""
    one, stretch = splat(1.0), load(robot, rows.THIGH_STRETCH)
    origin = times(trunk[0], constant_vector(constants, _link_at(hip) + model.ORIGIN))
    first = _outward(robot, scratch, constants, hip, origin, trunk, extras)
    second = _outward(robot, scratch, constants, hip + 1, _end_of(constants, hip, one, first), first, extras)
    third = _outward(
        robot, scratch, constants, hip + 2, _end_of(constants, hip + 1, stretch, second), second, extras
    )
    foot, state = _end_of(constants, hip + 2, one, third), _joint_rows(robot, hip)
    store_vector(state, rows.FOOT_POSITION, rows.PER_JOINT, add(load_vector(robot, rows.POSITION, 1), foot))

    radius = splat(constants[_link_at(hip + 2) + model.RADIUS])
    body = _link_body(robot, constants, hip + 2, one, third)
    body, force = _foot(state, scratch, body, third, foot, radius, extras)
    shank = _inward(scratch, hip + 2, body)
    thigh = _link_body(robot, constants, hip + 1, stretch, second)
    radius = splat(constants[_link_at(hip + 1) + model.RADIUS])
    if extras and constants[_link_at(hip + 2) + model.LINKED]:
        thigh, on_second = bump(scratch, thigh, second[2], second[1], third[1], radius, extras)
        body = _inward_linked(robot, scratch, constants, hip + 1, thigh, shank)
    else:
        body, on_second = bump(scratch, _join(shank, thigh), second[2], second[1], third[1], radius, extras)
        body = _inward(scratch, hip + 1, body)
    body = _join(body, _link_body(robot, constants, hip, one, first))
    radius = splat(constants[_link_at(hip) + model.RADIUS])
    body, on_first = bump(scratch, body, first[2], origin, second[1], radius, extras)
    _accumulate(robot, rows.LIMB_FORCE, on_first + on_second)
    return _inward(scratch, hip, body), dot(force, force) + on_first + on_second


@inline
def _trunk(robot: Rows, ground: Rows, constants: Rows, motion: Motion, extras: bool) -> tuple[Body, Lane]:
    centre = add(constant_vector(constants, model.CENTRE), load_vector(robot, rows.MASS_SHIFT, 1))
    body = _rigid_body(constants, 0, load(robot, rows.PAYLOAD) + constants[model.MASS], centre, motion)
    touching, radius = splat(0.0), splat(constants[model.EDGE_RADIUS])
    corner, (x, y, z) = constant_vector(constants, model.FIRST_EDGE), motion[0]
    depth = absolute(x[2] * corner[0]) + absolute(y[2] * corner[1]) + absolute(z[2] * corner[2])
    if within_reach(ground, depth + radius):
        for edge in range(model.FIRST_EDGE, model.FIRST_LINK, model.EDGE_SIZE):
            start = times(motion[0], constant_vector(constants, edge))
            end = times(motion[0], constant_vector(constants, edge + 3))
            body, size = bump(ground, body, motion[2], start, end, radius, extras)
            touching = touching + size
    _accumulate(robot, rows.TRUNK_FORCE, touching)
    return body, touching


@inline
def _integrate_leg(robot: Rows, scratch: Rows, hip: int, acceleration: Spatial, step_time: Lane) -> None:
    for joint in range(hip, hip + 3):
        state, kept = _joint_rows(robot, joint), skip(scratch, scratch_rows(joint))
        change = load(kept, _OWN_ACCELERATION) + dot_spatial(_load_spatial(kept, _RESPONSE), acceleration)
        acceleration = add_spatial(acceleration, scale_spatial(_load_spatial(kept, _AXIS), change))
        _accumulate(state, rows.SPEED, step_time * change)
        _accumulate(state, rows.ANGLE, step_time * load(state, rows.SPEED))


@inline
def _integrate_trunk(robot: Rows, motion: Motion, acceleration: Spatial, step_time: Lane) -> None:
    rotation, _, (spin, velocity), _ = motion
    velocity = add(velocity, scale(add(acceleration[1], cross(spin, velocity)), step_time))
    store_vector(robot, rows.VELOCITY, 1, velocity)
    store_vector(
        robot, rows.POSITION, 1, add(load_vector(robot, rows.POSITION, 1), scale(velocity, step_time))
    )

    spin = transposed_times(rotation, add(spin, scale(acceleration[0], step_time)))
    spin = scale(spin, _MAX_SPIN / maximum(sqrt(dot(spin, spin)), _MAX_SPIN))
    store_vector(robot, rows.SPIN, 1, spin)
    half_turn = scale(spin, 0.5 * step_time)
    w, v = load(robot, rows.ORIENTATION), load_vector(robot, rows.ORIENTATION + 1, 1)
    w, v = w - dot(half_turn, v), add(v, add(scale(half_turn, w), cross(v, half_turn)))
    per_length = 1.0 / sqrt(w * w + dot(v, v))
    store(robot, rows.ORIENTATION, w * per_length)
    store_vector(robot, rows.ORIENTATION + 1, 1, scale(v, per_length))


@compiled
def step(robot: Rows, scratch: Rows, constants: Rows, joints: int, extras: bool) -> None:
    """Advances the state in `robot`, and adds this step to its readings."""
    step_time = constants[model.STEP_TIME]
    survey(scratch, robot, load_vector(robot, rows.POSITION, 1), constants[model.STIFFNESS], step_time)
    rotation = rotation_of(load(robot, rows.ORIENTATION), load_vector(robot, rows.ORIENTATION + 1, 1))
    velocity = times(rotation, load_vector(robot, rows.SPIN, 1)), load_vector(robot, rows.VELOCITY, 1)
    # Gravity enters as an upward acceleration of the frame.
    trunk = rotation, zero(), velocity, (zero(), (splat(0.0), splat(0.0), splat(GRAVITY)))

    for joint in range(joints):
        _prepare_joint(robot, scratch, constants, joint, extras)
    body, touching = _trunk(robot, scratch, constants, trunk, extras)
    for hip in range(0, joints, 3):
        leg, leg_touching = _leg(robot, scratch, constants, hip, trunk, extras)
        body, touching = _join(body, leg), touching + leg_touching
    _accumulate(robot, rows.AIRBORNE, where(touching < 1e-12, 1.0, 0.0))

    acceleration = free_acceleration(body[0], body[1])
    for hip in range(0, joints, 3):
        _integrate_leg(robot, scratch, hip, acceleration, splat(step_time))
    _integrate_trunk(robot, trunk, acceleration, splat(step_time))
