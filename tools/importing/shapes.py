"""A URDF's geometry as points, with its meshes found if they are there."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from hal.urdf import frame, numbers
from tools.importing.request import Findings, some
from tools.importing.source import Part

MAX_MESH_MEGABYTES = 50
_CORNERS = np.mgrid[-1:1:2j, -1:1:2j, -1:1:2j].reshape(3, -1).T
_AROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_RIMS = np.array([(np.cos(angle), np.sin(angle), end) for angle in _AROUND for end in (-0.5, 0.5)])
_POLES = np.vstack([np.eye(3), -np.eye(3)])


@dataclass(frozen=True, eq=False)
class Shape:
    points: np.ndarray
    balls: list[tuple[np.ndarray, float]]
    """The centre and radius of each sphere."""
    complete: bool
    """Whether there is geometry, and all of it could be read."""


class Shapes:
    def __init__(self, urdf: Path, meshes: Path | None, largest: float) -> None:
        """A mesh that is more than `largest` across cannot be in metres."""
        self._folder, self._largest = urdf.absolute().parent, largest
        self._offered = sorted(path for path in meshes.rglob("*") if path.is_file()) if meshes else []
        self._missing: list[str] = []
        self._unusable: dict[str, str] = {}

    def of(self, parts: Iterable[Part]) -> Shape:
        """Their collision geometry, or if they have none, what is drawn."""
        found: list[tuple[Part, Element]] = []
        for tag in ("collision", "visual"):
            found = found or [(part, e) for part in parts for e in part.element.findall(f"{tag}/geometry/..")]
        clouds, balls = [], []
        for part, element in found:
            offset, turn = frame(element)
            centre = part.position + part.rotation @ offset
            element.set("name", part.name)  # For messages.
            if (points := self._points(element)) is not None:
                clouds.append(centre + points @ (part.rotation @ turn).T)
            if element.find("geometry/sphere") is not None:
                balls.append((centre, float(numbers(element, "geometry/sphere", "radius", 1)[0])))
        return Shape(np.vstack([np.empty((0, 3)), *clouds]), balls, 0 < len(clouds) == len(found))

    def report(self, findings: Findings) -> None:
        if missing := list(dict.fromkeys(self._missing)):
            findings.notes.append(
                f"Missing meshes ({len(missing)}): {some(PurePosixPath(name).name for name in missing)}. "
                "Sizes are estimated from the joints; for the true ones, give --meshes FOLDER."
            )
        for reason in dict.fromkeys(self._unusable.values()):
            names = some(name for name, its in self._unusable.items() if its == reason)
            findings.notes.append(f"Meshes left out: {names}. {reason}")

    def _points(self, element: Element) -> np.ndarray | None:
        shape = element.find("geometry/*")
        if shape is None:
            return None

        def size(name: str, count: int = 1) -> np.ndarray:
            return numbers(element, f"geometry/{shape.tag}", name, count)

        match shape.tag:
            case "box":
                return _CORNERS * size("size", 3) / 2
            case "sphere":
                return _POLES * size("radius")
            case "cylinder" | "capsule":
                caps = 2 * size("radius") * (shape.tag == "capsule")
                return _RIMS * np.r_[size("radius"), size("radius"), size("length") + caps]
            case "mesh":
                return self._mesh(shape.get("filename", ""), size("scale", 3) if shape.get("scale") else 1.0)
        return None

    def _mesh(self, name: str, scale: np.ndarray | float) -> np.ndarray | None:
        name = unquote(name).replace("\\", "/")
        if (path := self._find(name)) is None:
            self._missing.append(name)
        elif path.stat().st_size > MAX_MESH_MEGABYTES * 1e6:
            self._unusable[path.name] = f"They are over the limit of {MAX_MESH_MEGABYTES} MB; simplify them."
        elif not len(points := _vertices(path) * scale):
            self._unusable[path.name] = "They cannot be read; save them as STL, OBJ or DAE."
        elif np.ptp(points, axis=0).max() > self._largest:
            self._unusable[path.name] = 'They dwarf the robot; millimetres need scale="0.001 0.001 0.001".'
        else:
            return points
        return None

    def _find(self, name: str) -> Path | None:
        """No ROS is asked: a package is a folder above the URDF. The name's longest matching end wins."""
        steps = PurePosixPath(name.split("://")[-1]).parts
        for end in (Path(*steps[first:]) for first in range(len(steps))):
            wanted = f"/{end.as_posix().lower()}"
            offered = [path for path in self._offered if path.as_posix().lower().endswith(wanted)]
            above = self._folder.parents if len(end.parts) > 1 else []
            for path in (*offered, self._folder / end, *(folder / end for folder in above)):
                if path.is_file():
                    return path
        return None


@cache
def _vertices(path: Path) -> np.ndarray:
    """None of them, if it cannot be read."""
    try:
        scene = trimesh.load_scene(path, skip_materials=True)
        if path.suffix.lower() == ".dae":
            scene = scene.convert_units("meters")
        return np.asarray(scene.to_mesh().vertices).reshape(-1, 3)
    except Exception:  # Its loaders' errors share no narrower base class.
        return np.empty((0, 3))
