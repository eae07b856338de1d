"""`skitter ctl`, `skitter console` and `skitter gamepad`: the clients of a running controller."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from controller.client import MAX_WALK_SECONDS, Client, StatusDict
from hal.errors import SkitterError
from tools.clients.status_text import status_text

app = typer.Typer(
    help="Command a running controller from a script.\n\nExample: skitter ctl stand && skitter ctl walk",
    no_args_is_help=True,
)

Socket = Annotated[
    Path | None, typer.Option(help="The command socket. Default: $SKITTER_SOCKET, or the usual place.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the status as one JSON object.")]


def _ask(request: Callable[[Client], StatusDict], socket: Path | None, as_json: bool) -> None:
    try:
        with Client(socket) as client:
            status = request(client)
    except SkitterError as error:
        if as_json:
            print(json.dumps({"error": str(error)}))
        raise
    print(json.dumps(status) if as_json else status_text(status))


@app.command()
def status(socket: Socket = None, as_json: Json = False) -> None:
    """Show the state, battery, hottest servo and last stop.

    Example: skitter ctl status --json
    """
    _ask(Client.status, socket, as_json)


@app.command()
def stand(socket: Socket = None, as_json: Json = False) -> None:
    """Rise, and return once the robot stands.

    Example: skitter ctl stand
    """
    _ask(Client.stand, socket, as_json)


@app.command()
def walk(
    vx: Annotated[
        float | None,
        typer.Option(help="Forward, m/s. Default: the policy's top speed, unless you turn or sidestep."),
    ] = None,
    vy: Annotated[float, typer.Option(help="Leftward, m/s.")] = 0.0,
    yaw_rate: Annotated[float, typer.Option(help="Turn to the left, rad/s.")] = 0.0,
    seconds: Annotated[float, typer.Option(help=f"How long, at most {MAX_WALK_SECONDS:g}.")] = 2.0,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Walk for a time, then stop. The robot must be standing.

    Example: skitter ctl walk --vx 0.05 --seconds 3
    """
    _ask(lambda client: client.walk(seconds, vx, vy, yaw_rate), socket, as_json)


@app.command()
def stop(socket: Socket = None, as_json: Json = False) -> None:
    """Stop walking and stand still, whoever is driving.

    Example: skitter ctl stop
    """
    _ask(Client.stop, socket, as_json)


@app.command()
def sit(socket: Socket = None, as_json: Json = False) -> None:
    """Lower the body, and return once the robot is limp.

    Example: skitter ctl sit
    """
    _ask(Client.sit, socket, as_json)


@app.command()
def estop(socket: Socket = None, as_json: Json = False) -> None:
    """Emergency stop. It latches until reset.

    Example: skitter ctl estop
    """
    _ask(lambda client: client.estop("asked with skitter ctl"), socket, as_json)


@app.command()
def reset(socket: Socket = None, as_json: Json = False) -> None:
    """Clear a fault or an emergency stop. Nothing moves.

    Example: skitter ctl reset
    """
    _ask(Client.reset, socket, as_json)


@app.command()
def policy(
    source: Annotated[
        str | None, typer.Argument(metavar="[POLICY]", help="A shipped policy's name, or a file.")
    ] = None,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Switch to another policy, or show the one in use.

    Example: skitter ctl policy joists
    """
    _ask(lambda client: client.switch_policy(source) if source else client.status(), socket, as_json)


def console(socket: Socket = None) -> None:
    """Watch and drive the robot from a terminal, over SSH too.

    Example: ssh -t pi@robot skitter console
    """
    from tools.clients.console import run_console

    run_console(socket)


def gamepad(
    device: Annotated[Path, typer.Option(help="The pad's joystick device.")] = Path("/dev/input/js0"),
    socket: Socket = None,
) -> None:
    """Drive the robot with a gamepad.

    Example: skitter gamepad --device /dev/input/js1
    """
    from tools.clients.gamepad import run_gamepad

    with Client(socket) as client:
        run_gamepad(device, client, typer.echo)
