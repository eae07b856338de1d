"""Draw a simulated robot, into pictures or in a window. It only shows poses; nothing is simulated here."""

import math
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from hal import kinematics, rotations
from hal.description import Robot
from hal.errors import SkitterError
from sim_training.physics import joists, rough
from sim_training.physics.pybullet_bodies import xyzw
from sim_training.physics.quiet_pybullet import pybullet
from sim_training.physics.table import Table

_FLOOR, _WOOD, _TRUNK = (0.93, 0.92, 0.89, 1), (0.87, 0.66, 0.40, 1), (0.16, 0.36, 0.66, 1)
_LINKS = (0.25, 0.27, 0.30, 1), (0.25, 0.27, 0.30, 1), (0.90, 0.32, 0.16, 1)
_MARK = (250, 214, 0)
_JOISTS, _JOIST_HALF_LENGTH = 9, 2.0
_EARTH, _SHADE = (0.86, 0.82, 0.70, 1), 0.84
_PATCH_CELLS, _PATCH_STRIDE = 24, 2 * rough.CELL  # Rough ground is drawn only around the robot.
_CAMERA = {"yaw": 22.0, "pitch": -24.0}
# Where the camera looks (ahead of the robot, and above the floor) and from how far, in lengths of a leg.
_AHEAD, _ABOVE, _DISTANCE = 0.43, 0.385, 4.06
_SIZE, _OVERSAMPLING = (480, 270), 1.5
_FRAME_TIME = 0.04
_RIM = np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)])


class Scene:
    def __init__(self, robot: Robot, table: Table, window: bool = False) -> None:
        """`table` gives the size of the joists."""
        if window and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise SkitterError(
                "--view needs a display, and DISPLAY is not set; without it you get an animation"
            )
        self._robot, self._window = robot, window
        self._client = {"physicsClientId": pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)}
        pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0, **self._client)
        joist = table.joist_width[0] / 2, _JOIST_HALF_LENGTH, table.joist_height[0] / 2
        # A picture gets its floor painted, which is quicker and lets us put shadows on it.
        self._floor = self._add(_FLOOR, pybullet.GEOM_BOX, halfExtents=(4, 4, 0.01)) if window else None
        count = _JOISTS if table.joist_height[0] else 0
        self._joists = [self._add(_WOOD, pybullet.GEOM_BOX, halfExtents=joist) for _ in range(count)]
        self._trunk = self._add(_TRUNK, pybullet.GEOM_BOX, halfExtents=robot.trunk.size / 2)
        self._links = [
            self._add(
                _LINKS[index % 3], pybullet.GEOM_CAPSULE, radius=link.radius, length=np.linalg.norm(link.end)
            )
            for index, link in enumerate(robot.links)
        ]
        self._leg_length = sum(float(np.linalg.norm(link.end)) for link in robot.legs[0])
        self._camera = {"distance": _DISTANCE * self._leg_length, **_CAMERA}
        self._patch: int | None = None
        self._patch_centre = np.full(2, np.inf)
        self._target = np.zeros(3)
        self._shadows: list[np.ndarray] = []

    def show(self, table: Table, column: int = 0, cut: bool = False) -> None:
        """With `cut`, the camera jumps to the robot."""
        position, rotation = table.position[column], rotations.from_quaternion(table.orientation[column])
        if self._floor is not None:
            self._put(self._floor, (position[0], position[1], -0.01), np.eye(3))
        turned = rotations.from_euler(0, 0, math.atan2(*table.joist_normal[column, ::-1]))
        for body, centre in zip(
            self._joists, joists.boxes_near_robots(table, _JOISTS, 0.1)[column], strict=False
        ):
            self._put(body, centre, turned)
        self._put(self._trunk, position, rotation)
        points = position + kinematics.leg_points(self._robot, table.angle[column]) @ rotation.T
        for body, start, end in zip(
            self._links, points[:, :3].reshape(-1, 3), points[:, 1:].reshape(-1, 3), strict=True
        ):
            self._put(body, (start + end) / 2, rotations.frame_around(end - start))
        ground = partial(_on_ground, seed=table.rough_seed[column, None], roughness=table.roughness[column])
        if table.roughness[column]:
            self._lay_patch(position[:2], ground)
        self._shadows = [*ground(points), ground(position + (self._robot.trunk.size / 2 * _RIM) @ rotation.T)]
        # The camera trails the robot, so that its stride does not shake the picture.
        aim = position * (1, 1, 0) + np.array([_AHEAD, 0, _ABOVE]) * self._leg_length
        self._target += (1 if cut else 0.15) * (aim - self._target)
        if self._window:
            pybullet.resetDebugVisualizerCamera(*self._camera.values(), self._target, **self._client)

    def picture(self, marks: Iterable[np.ndarray] = ()) -> Image.Image:
        """What was last shown, with a dot at each of the points `marks`."""
        width, height = size = round(_SIZE[0] * _OVERSAMPLING), round(_SIZE[1] * _OVERSAMPLING)
        view = pybullet.computeViewMatrixFromYawPitchRoll(self._target, **self._camera, roll=0, upAxisIndex=2)
        lens = pybullet.computeProjectionMatrixFOV(34, width / height, 0.05, 10)
        camera = np.reshape(view, (4, 4)) @ np.reshape(lens, (4, 4))

        def on_screen(point: np.ndarray) -> tuple[float, float]:
            x, y, _, depth = np.r_[point, 1] @ camera
            return (1 + x / depth) * width / 2, (1 - y / depth) * height / 2

        draw = ImageDraw.Draw(shadow := Image.new("1", size))
        *legs, trunk = ([on_screen(point) for point in outline] for outline in self._shadows)
        draw.polygon(trunk, 1)
        for leg in legs:
            draw.line(leg, 1, round(height / 40), "curve")
        light = {"lightDirection": (0.5, -0.8, 1.5), "lightSpecularCoeff": 0}
        _, _, pixels, _, bodies = pybullet.getCameraImage(width, height, view, lens, **light, **self._client)
        pixels, bodies = (
            np.reshape(pixels, (height, width, 4))[..., :3].astype(np.uint8),
            np.reshape(bodies, size[::-1]),
        )
        pixels[bodies < 0] = np.multiply(_FLOOR[:3], 255)
        shaded = np.asarray(shadow) & ((bodies < 0) | (bodies == self._patch))
        pixels[shaded] = pixels[shaded] * _SHADE
        draw = ImageDraw.Draw(canvas := Image.fromarray(pixels))
        for mark in marks:
            draw.circle(on_screen(mark), height / 100, _MARK)
        return canvas.resize(_SIZE, Image.Resampling.BOX)

    def is_open(self) -> bool:
        return bool(pybullet.isConnected(**self._client))

    def close(self) -> None:
        if self.is_open():
            pybullet.disconnect(**self._client)

    def _lay_patch(self, position: np.ndarray, ground: Callable[[np.ndarray], np.ndarray]) -> None:
        if np.abs(position - self._patch_centre).max() < _PATCH_STRIDE:
            return
        if self._patch is not None:
            pybullet.removeBody(self._patch, **self._client)
        self._patch_centre = _PATCH_STRIDE * np.rint(position / _PATCH_STRIDE)
        side = rough.CELL * (np.arange(-_PATCH_CELLS, _PATCH_CELLS) + 0.5)
        grid = ground(self._patch_centre + np.stack(np.meshgrid(side, side, indexing="ij"), axis=-1))
        a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
        # Each triangle has its own corners and normal, so that slopes show as facets, lit as if steeper.
        corners = np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) * (2, 2, 1)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        self._patch = self._add(
            _EARTH,
            pybullet.GEOM_MESH,
            vertices=corners.reshape(-1, 3).tolist(),
            normals=normals.repeat(3, axis=0).tolist(),
            indices=list(range(3 * len(corners))),
        )

    def _add(self, colour: tuple[float, ...], shape: int, **size: object) -> int:
        visual = pybullet.createVisualShape(shape, rgbaColor=colour, **size, **self._client)
        return int(pybullet.createMultiBody(baseVisualShapeIndex=visual, **self._client))

    def _put(self, body: int, position: object, rotation: np.ndarray) -> None:
        pybullet.resetBasePositionAndOrientation(body, position, xyzw(rotation), **self._client)


def _on_ground(points: np.ndarray, seed: np.ndarray, roughness: float) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return np.stack([x, y, rough.surface(x, y, seed, roughness)[0]], axis=-1)


def write_animation(
    robot: Robot,
    trace: Table,
    step_time: float,
    seconds: float,
    path: Path,
    on_progress: Callable[[int, int], None],
) -> None:
    """A GIF of the first `seconds` of a trace, at real speed."""
    scene = Scene(robot, trace)
    frames: list[Image.Image] = []
    columns = range(0, min(len(trace.position), round(seconds / step_time)), round(_FRAME_TIME / step_time))
    for column in columns:
        scene.show(trace, column, cut=not frames)
        frames.append(scene.picture())
        on_progress(len(frames), len(columns))
    scene.close()
    palette = frames[len(frames) // 2].quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=1000 * _FRAME_TIME, loop=0)
