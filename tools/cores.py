"""How many cores this process may use."""

import os


def core_count() -> int:
    return os.process_cpu_count() or 1
