"""`skitter policy`."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from hal.errors import SkitterError
from tools.commands.ctl import Socket
from tools.commands.run import ConfigOption, RobotOption

app = typer.Typer(
    help="Choose the policy that the robot starts with.\n\nExample: skitter policy install joists",
    no_args_is_help=True,
)


@app.command()
def install(
    source: Annotated[str, typer.Argument(metavar="POLICY", help="A shipped policy's name, or a file.")],
    stdin: Annotated[
        bool, typer.Option("--stdin", help="Read the file from standard input, and call it POLICY.")
    ] = False,
    robot: RobotOption = None,
    config: ConfigOption = None,
    socket: Socket = None,
) -> None:
    """Check a policy on this robot and make it the default. The one before is kept.

    A running controller switches to it, unless the robot is walking.

    Example: ssh pi@robot skitter policy install attic --stdin < policy.onnx
    """
    from policies.names import TRAINED_NAME
    from policies.policy import MAX_MEGABYTES

    if not stdin:
        return _change(source, robot, config, socket)
    name = source.removesuffix(".onnx")
    if not name.strip(".") or "/" in name or name == TRAINED_NAME or sys.stdin.isatty():
        raise SkitterError(
            "with --stdin, give a plain name of your own and redirect the file: attic --stdin < policy.onnx"
        )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"{name}.onnx")).write_bytes(sys.stdin.buffer.read(MAX_MEGABYTES * 10**6 + 1))
        try:
            _change(path, robot, config, socket)
        except SkitterError as error:
            raise SkitterError(str(error).replace(str(path), "standard input")) from None


@app.command()
def rollback(robot: RobotOption = None, config: ConfigOption = None, socket: Socket = None) -> None:
    """Go back to the policy before the last install. Doing it again undoes that.

    Example: skitter policy rollback
    """
    _change(None, robot, config, socket)


@app.command()
def show(robot: RobotOption = None, config: ConfigOption = None) -> None:
    """Name the installed policy, the one before it, and the shipped ones.

    Example: skitter policy show
    """
    from controller.config import read_config
    from hal.description import load_robot
    from policies.names import shipped_policies
    from tools.policy_store import PolicyStore, name_of

    settings = read_config(config, robot=robot)
    store = PolicyStore(load_robot(settings.robot), settings)
    for role, entry in store.read().model_dump(exclude_none=True).items():
        print(f"{role:<9}{name_of(entry)} ({store.folder / entry if '/' in entry else 'shipped'})")
    print(f"{'shipped':<9}{', '.join(shipped_policies(settings.robot))}")
    if settings.policy:
        print(f"But the config sets policy = {settings.policy!r}, which wins.")


def _change(source: str | Path | None, robot: str | None, config: Path | None, socket: Path | None) -> None:
    from controller.config import read_config
    from tools.policy_store import change_policy

    for line in change_policy(read_config(config, robot=robot), socket, source):
        print(line)
