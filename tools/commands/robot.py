"""`skitter robot`."""

import math
import shlex
import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hal.errors import SkitterError

if TYPE_CHECKING:
    from hal.description import Robot

app = typer.Typer(
    help="Describe a robot of your own.\n\nExample: skitter robot import spot.urdf",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]
_PER_JOINT = "One number, or three from the hip outward."
_TORQUE_IN_HAND = 1.5


@app.command("import")
def import_urdf(
    urdf: Annotated[Path, typer.Argument(help="A robot with four, six or eight legs of three joints.")],
    out: Annotated[Path | None, typer.Option(help="The folder to write. Default: robots/NAME.")] = None,
    torque: Annotated[str | None, typer.Option(metavar="NM", help=f"At stall. {_PER_JOINT}")] = None,
    speed: Annotated[str | None, typer.Option(metavar="RAD/S", help=f"With no load. {_PER_JOINT}")] = None,
    mass: Annotated[
        str | None, typer.Option(metavar="KG", help="Of the whole robot. The trunk makes up the difference.")
    ] = None,
    meshes: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder to search for meshes.")
    ] = None,
    foot: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Metres, in the frame of the first leg's last link.")
    ] = None,
    lock: Annotated[
        list[str] | None, typer.Option(metavar="JOINT[=ANGLE]", help="Hold a joint still; may be repeated.")
    ] = None,
    forward: Annotated[Axis, typer.Option(help="The root link's axis that points forward.")] = "+x",
    up: Annotated[Axis, typer.Option(help="The one that points up.")] = "+z",
    force: Annotated[bool, typer.Option("--force", help="Replace a description that differs.")] = False,
) -> None:
    """Describe a robot from its URDF, and test that it stands.

    It says what it repaired, and what it cannot guess. The options supply that.

    Example: skitter robot import spot.urdf --torque 3.4 --speed 6.5 --out robots/spot
    """
    from hal.description import load_robot
    from tools.importing.importer import import_robot
    from tools.importing.request import Findings, Supplied

    supplied = Supplied(
        torque=_numbers("--torque", torque, (1, 3)),
        speed=_numbers("--speed", speed, (1, 3)),
        mass=(_numbers("--mass", mass, (1,)) or [None])[0],
        foot=_numbers("--foot", foot, (3,), above=-math.inf),
        meshes=meshes,
        locks=dict(map(_lock, lock or ())),
        forward=forward,
        up=up,
    )
    robot = import_robot(urdf, supplied, findings := Findings())
    if robot:
        typer.echo(f"{robot.name}: {robot.mass:.3g} kg, on {len(robot.legs)} legs.")
        for leg in robot.legs:
            typer.echo(f"  {', '.join(link.joint for link in leg)}")
    _list("Repaired or estimated:", findings.notes)
    _list("Needed:", findings.needs)
    if not robot:
        raise SkitterError(f"{urdf} is not imported yet; run this again with what is needed")
    folder = out or Path("robots", robot.name)
    _write(robot, folder, urdf, force)
    _test(load_robot(str(folder / "robot.toml")), folder)


def _write(robot: Robot, folder: Path, source: Path, force: bool) -> None:
    from hal.files import require_writable, write_atomically
    from tools.importing.writing import toml_text, urdf_text

    require_writable(folder, "--out")
    files = {folder / robot.settings.urdf: urdf_text(robot), folder / "robot.toml": toml_text(robot)}
    for path, text in files.items():
        if path.exists() and path.samefile(source):
            raise SkitterError(f"{path} is the file that is being imported; use another --out")
        if path.exists() and path.read_bytes() != text.encode() and not force:
            raise SkitterError(f"{path} exists and differs; use another --out, or --force to replace it")
    for path, text in files.items():
        write_atomically(path, text.encode())
    typer.echo(f"Wrote {' and '.join(map(str, files))}.")


def _test(robot: Robot, folder: Path) -> None:
    from tools.importing.stand_test import stand_test, weakest_joint

    judge, ours = stand_test(robot, "mujoco"), stand_test(robot, "lanes")
    _list(
        "Stand test:", [str(judge), "in lanes it passed too" if judge.passed and ours.passed else str(ours)]
    )
    joint, needed, stall = weakest_joint(robot)
    weakness = f"{joint} needs {needed:.3g} N m to carry the robot in a step, and stalls at {stall:g}"
    weak = stall < _TORQUE_IN_HAND * needed
    if not judge.passed:
        cure = f"{weakness}; check --torque and --mass" if weak else f"correct [poses] in {folder}/robot.toml"
        raise SkitterError(f"{robot.name} does not stand: {cure}")
    if weak:
        typer.echo(f"It may be too weak to walk well: {weakness}.")
    command = ["skitter", "train", "walk", "--robot", str(folder), "--out", f"runs/{robot.name}"]
    if not ours.passed:
        typer.echo("lanes cannot model it, so it has to train in MuJoCo, which is slower.")
        command += ["--engine", "mujoco"]
    typer.echo(f"Next: {shlex.join(command)}")


def _list(title: str, items: list[str]) -> None:
    width = min(shutil.get_terminal_size((110, 0)).columns, 110)
    wrapper = textwrap.TextWrapper(width, "  - ", "    ", break_long_words=False, break_on_hyphens=False)
    if items:
        typer.echo("\n".join([title, *map(wrapper.fill, items)]))


def _numbers(
    option: str, text: str | None, counts: tuple[int, ...], above: float = 0
) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        values = ()
    if len(values) not in counts or not all(above < value < math.inf for value in values):
        kind = "positive number(s)" if above == 0 else "number(s)"
        raise SkitterError(
            f"{option} takes {' or '.join(map(str, counts))} {kind}, in SI units; not {text!r}"
        )
    return values


def _lock(text: str) -> tuple[str, float]:
    name, _, angle = text.partition("=")
    return name, (_numbers(f"--lock {name}=", angle or None, (1,), above=-math.inf) or [0.0])[0]
