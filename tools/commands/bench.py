"""`skitter bench`."""

import typer

app = typer.Typer(help="Time the product on this machine.", no_args_is_help=True)
