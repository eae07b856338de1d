"""The rows of the table that holds a batch of robots, one column each. `Table` documents their meaning."""

# The robot's own rows: its world, then its state, then readings.
(
    FRICTION,
    STIFFNESS,
    DAMPING,
    PAYLOAD,
    THIGH_STRETCH,
    SUPPLY,
    TORQUE_SHARE,
    SPEED_SHARE,
    GAIN,
    ROTOR_INERTIA,
    DRY_FRICTION,
    BACKLASH,
    SERVO_DELAY,
    RAMP_FROM_MEASURED,
    REGULATED,
    ROUGHNESS,
    ROUGH_SEED,
    JOIST_FIRST,
    JOIST_SPACING,
    JOIST_WIDTH,
    JOIST_HEIGHT,
    JOIST_NORMAL,
) = range(22)
MASS_SHIFT = JOIST_NORMAL + 2
POSITION = MASS_SHIFT + 3
ORIENTATION = POSITION + 3
VELOCITY = ORIENTATION + 4
SPIN = VELOCITY + 3
TRUNK_FORCE, LIMB_FORCE, AIRBORNE, FIRST_JOINT = range(SPIN + 3, SPIN + 7)

# Then these for each joint: what is given, then state, then readings. A leg's vectors (grips, foot
# force and foot position) keep x, y and z in the rows of its three joints.
(
    TRIM,
    LINK_MASS,
    STRENGTH,
    NEXT_GOAL,
    NEXT_RAMP,
    ANGLE,
    SPEED,
    SET_POINT,
    GOAL,
    RAMP_LEFT,
    POWERED,
    WAIT,
    FLOOR_GRIP,
    JOIST_GRIP,
    LOAD,
    LOAD_SQUARED,
    FOOT_FORCE,
    FOOT_POSITION,
    PER_JOINT,
) = range(19)
