"""Vectors, matrices and spatial quantities, as tuples of lanes."""

from sim_training.physics.lanes.simd import Lane, Rows, inline, load, splat, store, where

Vector = tuple[Lane, Lane, Lane]
Matrix = tuple[Vector, Vector, Vector]
"""Columns."""
Spatial = tuple[Vector, Vector]
"""Angular, then linear."""
Inertia = tuple[Matrix, Matrix, Matrix]
"""The angular, coupling and linear blocks."""


@inline
def zero() -> Vector:
    return splat(0.0), splat(0.0), splat(0.0)


@inline
def load_vector(rows: Rows, row: int, stride: int) -> Vector:
    return load(rows, row), load(rows, row + stride), load(rows, row + 2 * stride)


@inline
def store_vector(rows: Rows, row: int, stride: int, v: Vector) -> None:
    store(rows, row, v[0])
    store(rows, row + stride, v[1])
    store(rows, row + 2 * stride, v[2])


@inline
def constant_vector(constants: Rows, at: int) -> Vector:
    return splat(constants[at]), splat(constants[at + 1]), splat(constants[at + 2])


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scale(a: Vector, factor: Lane) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inline
def choose(condition: Lane, a: Vector, b: Vector) -> Vector:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1]), where(condition, a[2], b[2])


@inline
def dot(a: Vector, b: Vector) -> Lane:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def times(m: Matrix, v: Vector) -> Vector:
    return add(add(scale(m[0], v[0]), scale(m[1], v[1])), scale(m[2], v[2]))


@inline
def transposed_times(m: Matrix, v: Vector) -> Vector:
    return dot(m[0], v), dot(m[1], v), dot(m[2], v)


@inline
def add_matrices(a: Matrix, b: Matrix) -> Matrix:
    return add(a[0], b[0]), add(a[1], b[1]), add(a[2], b[2])


@inline
def diagonal(value: Lane) -> Matrix:
    o = splat(0.0)
    return (value, o, o), (o, value, o), (o, o, value)


@inline
def outer(a: Vector, b: Vector) -> Matrix:
    return scale(a, b[0]), scale(a, b[1]), scale(a, b[2])


@inline
def symmetric_outer(a: Vector, b: Vector) -> Matrix:
    """For parallel vectors. Sharing the mirrored entries lets the compiler do all later work on them once."""
    xy, xz, yz = a[0] * b[1], a[0] * b[2], a[1] * b[2]
    return (a[0] * b[0], xy, xz), (xy, a[1] * b[1], yz), (xz, yz, a[2] * b[2])


@inline
def symmetric(m: Matrix) -> Matrix:
    """Tells the compiler that a matrix is symmetric where a branch or a loop has hidden it."""
    return m[0], (m[0][1], m[1][1], m[1][2]), (m[0][2], m[1][2], m[2][2])


@inline
def symmetric_inverse(m: Matrix) -> Matrix:
    first = cross(m[1], m[2])
    factor = 1.0 / dot(m[0], first)
    return scale(first, factor), scale(cross(m[2], m[0]), factor), scale(cross(m[0], m[1]), factor)


@inline
def rotation_of(w: Lane, v: Vector) -> Matrix:
    """From a unit quaternion."""
    x, y, z = v
    return (
        (1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y + w * z), 2.0 * (x * z - w * y)),
        (2.0 * (x * y - w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z + w * x)),
        (2.0 * (x * z + w * y), 2.0 * (y * z - w * x), 1.0 - 2.0 * (x * x + y * y)),
    )


@inline
def sine_and_cosine(angle: Lane) -> tuple[Lane, Lane]:
    """Taylor series of the half angle: within 1e-4 up to a half turn either way."""
    half = angle * 0.5
    h2 = half * half
    sine = half * (1.0 + h2 * (-1 / 6 + h2 * (1 / 120 + h2 * (-1 / 5040 + h2 * (1 / 362880)))))
    cosine = 1.0 + h2 * (-1 / 2 + h2 * (1 / 24 + h2 * (-1 / 720 + h2 * (1 / 40320))))
    return 2.0 * sine * cosine, cosine * cosine - sine * sine


@inline
def add_spatial(a: Spatial, b: Spatial) -> Spatial:
    return add(a[0], b[0]), add(a[1], b[1])


@inline
def scale_spatial(a: Spatial, factor: Lane) -> Spatial:
    return scale(a[0], factor), scale(a[1], factor)


@inline
def dot_spatial(a: Spatial, b: Spatial) -> Lane:
    return dot(a[0], b[0]) + dot(a[1], b[1])


@inline
def point_mass(mass: Lane, at: Vector) -> Inertia:
    o = splat(0.0)
    x, y, z = scale(at, mass)
    xx, yy, zz = x * at[0], y * at[1], z * at[2]
    xy, xz, yz = o - x * at[1], o - x * at[2], o - y * at[2]
    angular = (yy + zz, xy, xz), (xy, xx + zz, yz), (xz, yz, xx + yy)
    return angular, ((o, z, o - y), (o - z, o, x), (y, o - x, o)), diagonal(mass)


@inline
def add_inertias(a: Inertia, b: Inertia) -> Inertia:
    return symmetric(add_matrices(a[0], b[0])), add_matrices(a[1], b[1]), symmetric(add_matrices(a[2], b[2]))


@inline
def outer_spatial(a: Spatial, b: Spatial) -> Inertia:
    """For parallel vectors."""
    return symmetric_outer(a[0], b[0]), outer(a[0], b[1]), symmetric_outer(a[1], b[1])


@inline
def inertia_times(inertia: Inertia, v: Spatial) -> Spatial:
    angular, coupling, linear = inertia
    return (
        add(times(symmetric(angular), v[0]), times(coupling, v[1])),
        add(transposed_times(coupling, v[0]), times(symmetric(linear), v[1])),
    )


@inline
def free_acceleration(inertia: Inertia, bias: Spatial) -> Spatial:
    """Solves inertia x + bias = 0, by eliminating the linear block."""
    angular, coupling, linear = inertia
    per_mass = symmetric_inverse(symmetric(linear))
    lever = times(coupling, per_mass[0]), times(coupling, per_mass[1]), times(coupling, per_mass[2])
    reduced = symmetric(angular)
    reduced = add_matrices(reduced, outer(lever[0], scale(coupling[0], -1.0)))
    reduced = add_matrices(reduced, outer(lever[1], scale(coupling[1], -1.0)))
    reduced = add_matrices(reduced, outer(lever[2], scale(coupling[2], -1.0)))
    turning = times(symmetric_inverse(symmetric(reduced)), sub(times(lever, bias[1]), bias[0]))
    return turning, scale(times(per_mass, add(bias[1], transposed_times(coupling, turning))), -1.0)
