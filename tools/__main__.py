"""The `skitter` command's entry point."""

import signal
import sys


def main() -> None:
    # Until typer is there to answer Ctrl-C, it just ends the process: there is nothing to tidy up yet.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from tools import cli

    try:
        signal.signal(signal.SIGINT, handler)
        cli.main()
    except KeyboardInterrupt:  # While typer builds the commands, before it answers this itself.
        sys.exit(130)


if __name__ == "__main__":
    main()
