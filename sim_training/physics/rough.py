"""De Jong's rough ground, written once: NumPy and torch run it on arrays, and `lanes` compiles it to SIMD.

Two fields of square plateaus, joined by ramps, lie half sunk in the floor; the ground is the highest of the
three. A plateau's height is a hash of its place and a seed, so a robot's whole terrain is two numbers.
"""

import sys
from typing import Any

import numpy as np

from sim_training.physics.servo import Values

CELL = 0.07
"""m: the side of a plateau, and the width of a ramp."""
VERTICES = 256
"""Along each side of the meshes that MuJoCo and PyBullet get. Beyond them their floor is bare."""
SEEDS = 2**24
"""As many as float32 can tell apart."""
HASH_FACTORS = 0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D
HASH_ROUNDS = (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)
"""Shift and factor: Wellons's lowbias32."""

Surface = tuple[Values, Values, Values]
"""A height, and its slopes along x and y."""


def _library(values: Values) -> Any:
    """The two spell all that is used here alike, and the engines must run where torch is not installed."""
    return np if isinstance(values, np.ndarray | np.generic | float | bool) else sys.modules["torch"]


def floor(values: Values) -> Values:
    return _library(values).floor(values)


def where(condition: Values, x: Values, y: Values) -> Values:
    return _library(condition).where(condition, x, y)


def scramble(column: Values, row: Values, seed: Values) -> Values:
    """A whole number below 2^24, from three whole numbers."""
    library, low_word = _library(column), 0xFFFFFFFF
    words = (library.asarray(part, dtype=library.int64) for part in (column, row, seed))
    bits = sum(word * factor for word, factor in zip(words, HASH_FACTORS, strict=True)) & low_word
    for shift, factor in HASH_ROUNDS:
        bits = (bits ^ (bits >> shift)) * factor & low_word
    return library.asarray(bits >> 8, dtype=library.float32)


def plateaus(column: Values, row: Values, seed: Values) -> tuple[Values, Values]:
    """Their heights in the two fields, from -1 to 1."""
    bits = scramble(column, row, seed)
    upper = floor(bits * (1 / 4096))
    return upper * (2 / 4095) - 1.0, (bits - upper * 4096.0) * (2 / 4095) - 1.0


def locate(coordinate: Values) -> tuple[Values, Values, Values]:
    """The plateau that it is on or climbing to, the share of the ramp behind it, and that share per metre."""
    place = coordinate * (0.5 / CELL) + 0.25
    index = floor(place)
    climbed = 2.0 * (place - index)
    return index, where(climbed < 1.0, climbed, 1.0), where(climbed < 1.0, 1 / CELL, 0.0)


def blend(corners: tuple[Values, ...], along_x: tuple[Values, ...], along_y: tuple[Values, ...]) -> Surface:
    near_rise, far_rise = corners[1] - corners[0], corners[3] - corners[2]
    near, far = corners[0] + near_rise * along_x[1], corners[2] + far_rise * along_x[1]
    slope_x = (near_rise + (far_rise - near_rise) * along_y[1]) * along_x[2]
    return near + (far - near) * along_y[1], slope_x, (far - near) * along_y[2]


def fields(x: Values, y: Values, seed: Values) -> tuple[Surface, Surface]:
    along_x, along_y = locate(x), locate(y)
    column, row = along_x[0], along_y[0]
    a, b = plateaus(column - 1.0, row - 1.0, seed), plateaus(column, row - 1.0, seed)
    c, d = plateaus(column - 1.0, row, seed), plateaus(column, row, seed)
    first = blend((a[0], b[0], c[0], d[0]), along_x, along_y)
    return first, blend((a[1], b[1], c[1], d[1]), along_x, along_y)


def surface(x: Values, y: Values, seed: Values, roughness: Values) -> Surface:
    first, second = fields(x, y, seed)
    on_first = second[0] < first[0]
    height: Values = where(on_first, first[0], second[0])
    factor = where(height < 0.0, 0.0, roughness)
    slope_x, slope_y = where(on_first, first[1], second[1]), where(on_first, first[2], second[2])
    return height * factor, slope_x * factor, slope_y * factor


def meshes(seed: float, roughness: float) -> list[np.ndarray]:
    """The heights of both fields' vertices, centred on the origin; y is the slower index."""
    index = np.arange(-VERTICES // 2, VERTICES // 2) // 2
    return [field * roughness for field in plateaus(index[None], index[:, None], np.array([seed]))]
