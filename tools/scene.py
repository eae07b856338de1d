"""Draw a simulated robot, into pictures or in a window. It only shows poses; nothing is simulated here."""

import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from hal import kinematics, rotations
from hal.description import Robot
from hal.errors import SkitterError
from sim_training.physics import joists
from sim_training.physics.quiet_pybullet import pybullet
from sim_training.physics.table import Table

_FLOOR, _WOOD, _TRUNK = (0.93, 0.92, 0.89, 1), (0.87, 0.66, 0.40, 1), (0.16, 0.36, 0.66, 1)
_LINKS = (0.25, 0.27, 0.30, 1), (0.25, 0.27, 0.30, 1), (0.90, 0.32, 0.16, 1)
_SHADOW, _MARK = (198, 195, 186), (250, 214, 0)
_JOISTS, _JOIST_HALF_LENGTH = 9, 2.0
_CAMERA = {"distance": 0.95, "yaw": 22.0, "pitch": -24.0}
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
        joist = table.joist_width[0] / 2, _JOIST_HALF_LENGTH, max(table.joist_height[0] / 2, 1e-3)
        # A picture gets its floor painted, which is quicker and lets us put shadows on it.
        self._floor = self._add(_FLOOR, pybullet.GEOM_BOX, halfExtents=(4, 4, 0.01)) if window else None
        self._joists = [self._add(_WOOD, pybullet.GEOM_BOX, halfExtents=joist) for _ in range(_JOISTS)]
        self._trunk = self._add(_TRUNK, pybullet.GEOM_BOX, halfExtents=robot.trunk.size / 2)
        self._links = [
            self._add(
                _LINKS[index % 3], pybullet.GEOM_CAPSULE, radius=link.radius, length=np.linalg.norm(link.end)
            )
            for index, link in enumerate(robot.links)
        ]
        self._target = np.zeros(3)
        self._outlines: list[np.ndarray] = []

    def show(self, table: Table, column: int = 0, cut: bool = False) -> None:
        """With `cut`, the camera jumps to the robot."""
        position, rotation = table.position[column], rotations.from_quaternion(table.orientation[column])
        if self._floor is not None:
            self._put(self._floor, (position[0], position[1], -0.01), np.eye(3))
        turned = rotations.from_euler(0, 0, math.atan2(*table.joist_normal[column, ::-1]))
        for body, centre in zip(
            self._joists, joists.boxes_near_robots(table, _JOISTS, 0.1)[column], strict=True
        ):
            self._put(body, centre, turned)
        self._put(self._trunk, position, rotation)
        points = position + kinematics.leg_points(self._robot, table.angle[column]) @ rotation.T
        for body, start, end in zip(
            self._links, points[:, :3].reshape(-1, 3), points[:, 1:].reshape(-1, 3), strict=True
        ):
            self._put(body, (start + end) / 2, rotations.frame_around(end - start))
        self._outlines = [*points, position + (self._robot.trunk.size / 2 * _RIM) @ rotation.T]
        # The camera trails the robot, so that its stride does not shake the picture.
        self._target += (1 if cut else 0.15) * (
            np.array([position[0] + 0.1, position[1], 0.09]) - self._target
        )
        if self._window:
            pybullet.resetDebugVisualizerCamera(*_CAMERA.values(), self._target, **self._client)

    def picture(self, marks: Iterable[np.ndarray] = ()) -> Image.Image:
        """What was last shown, with a dot at each of the points `marks`."""
        width, height = size = round(_SIZE[0] * _OVERSAMPLING), round(_SIZE[1] * _OVERSAMPLING)
        view = pybullet.computeViewMatrixFromYawPitchRoll(self._target, **_CAMERA, roll=0, upAxisIndex=2)
        lens = pybullet.computeProjectionMatrixFOV(34, width / height, 0.05, 10)
        camera = np.reshape(view, (4, 4)) @ np.reshape(lens, (4, 4))

        def on_screen(point: np.ndarray) -> tuple[float, float]:
            x, y, _, depth = np.r_[point, 1] @ camera
            return (1 + x / depth) * width / 2, (1 - y / depth) * height / 2

        canvas = Image.new("RGB", size, tuple(round(255 * part) for part in _FLOOR[:3]))
        draw = ImageDraw.Draw(canvas)
        *legs, trunk = ([on_screen(point * (1, 1, 0)) for point in outline] for outline in self._outlines)
        draw.polygon(trunk, _SHADOW)
        for leg in legs:
            draw.line(leg, _SHADOW, round(height / 40), "curve")
        light = {"lightDirection": (0.5, -0.8, 1.5), "lightSpecularCoeff": 0}
        _, _, pixels, _, bodies = pybullet.getCameraImage(width, height, view, lens, **light, **self._client)
        solid = Image.fromarray(np.reshape(bodies, (height, width)) >= 0)
        canvas.paste(Image.fromarray(np.asarray(pixels, np.uint8).reshape(height, width, 4)), mask=solid)
        for mark in marks:
            draw.circle(on_screen(mark), height / 100, _MARK)
        return canvas.resize(_SIZE, Image.Resampling.BOX)

    def is_open(self) -> bool:
        return bool(pybullet.isConnected(**self._client))

    def close(self) -> None:
        if self.is_open():
            pybullet.disconnect(**self._client)

    def _add(self, colour: tuple[float, ...], shape: int, **size: object) -> int:
        visual = pybullet.createVisualShape(shape, rgbaColor=colour, **size, **self._client)
        return int(pybullet.createMultiBody(baseVisualShapeIndex=visual, **self._client))

    def _put(self, body: int, position: object, rotation: np.ndarray) -> None:
        pybullet.resetBasePositionAndOrientation(
            body, position, rotations.to_quaternion(rotation)[[1, 2, 3, 0]], **self._client
        )


def write_animation(robot: Robot, trace: Table, step_time: float, seconds: float, path: Path) -> None:
    """A GIF of the first `seconds` of a trace, at real speed."""
    scene, frames = Scene(robot, trace), []
    for column in range(
        0, min(len(trace.position), round(seconds / step_time)), round(_FRAME_TIME / step_time)
    ):
        scene.show(trace, column)
        frames.append(scene.picture())
    scene.close()
    palette = frames[len(frames) // 2].quantize(32)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=1000 * _FRAME_TIME, loop=0)
