"""The signals that a command with servos in its care must answer."""

import signal

SIT_DOWN_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
STOP_SIGNALS = (*SIT_DOWN_SIGNALS, signal.SIGTSTP)
"""Ctrl-Z too: a suspended run would leave the servos holding."""
