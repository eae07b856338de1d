"""A controller's status in words, for `skitter ctl` and the console."""

import math

from controller.client import StatusDict


def status_rows(status: StatusDict) -> dict[str, str]:
    """Label and text. Rows with nothing to say are left out."""
    roll, pitch, yaw = (math.degrees(math.nan if a is None else a) for a in status["attitude"].values())
    volts, celsius, command = status["battery_volts"], status["hottest_celsius"], status["command"]
    rows = {
        "state": status["state"] + (" (dry run: nothing is sent to the servos)" if status["dry_run"] else ""),
        "fault": status["fault"],
        "warning": "; ".join(status["warnings"]),
        "policy": f"{status['policy']}, on {status['robot']}",
        "limits": _limits(status["command_limits"]),
        "command": "vx {vx:+.2f} m/s, vy {vy:+.2f} m/s, yaw_rate {yaw_rate:+.2f} rad/s".format(**command),
        "attitude": f"roll {roll:+.1f}, pitch {pitch:+.1f}, yaw {yaw:+.1f} degrees",
        "battery": "not read yet" if volts is None else f"{volts:.1f} V",
        "hottest": None if celsius is None else f"{celsius:.0f} C, {status['hottest_joint']}",
        "loop": f"{status['rate_hz']:g} Hz, {status['lateness'] * 1000:.1f} ms late, "
        f"{status['missed_ticks']} missed and {status['clamps']} clamped in {status['ticks']} ticks",
        "last stop": status["last_stop"],
    }
    return {label: text for label, text in rows.items() if text}


def status_text(status: StatusDict) -> str:
    return "\n".join(f"{label:<10} {text}" for label, text in status_rows(status).items())


def _limits(limits: dict[str, list[float]]) -> str:
    return ", ".join(
        f"{name} {lower:g}" if lower == upper else f"{name} {lower:g} to {upper:g}"
        for name, (lower, upper) in limits.items()
        if lower or upper or name == "vx"
    )
