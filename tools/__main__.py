"""The `skitter` command's entry point."""

import signal


def main() -> None:
    # Until typer is there to answer Ctrl-C, it just ends the process: there is nothing to tidy up yet.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from tools import cli

    signal.signal(signal.SIGINT, handler)
    cli.main()


if __name__ == "__main__":
    main()
