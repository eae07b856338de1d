"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Trials = Annotated[int, typer.Option(min=1, help="Each draws its own servos, friction, payload and start.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same trials.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]
Servos = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Simulate your own servos, as skitter identify found them."),
]
ENGINES = "lanes, mujoco or pybullet"
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
