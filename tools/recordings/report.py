"""`skitter report`: a recording as one self-contained HTML page."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from html import escape
from pathlib import Path

import numpy as np

from controller import recording_format as layout
from controller.recording import Segment
from hal.errors import SkitterError
from tools.outputs import check_output
from tools.pages import svg_chart
from tools.pages.html_page import paragraph, section, write_page
from tools.pages.svg_chart import MAX_GAP, Band, Trace, chart
from tools.recordings.overlay_page import overlay_section

DEGREES = math.degrees(1)
MAX_EVENTS = 1000
STATE_COLOURS = {
    "limp": "#8881",
    "rising": "#e69f0030",
    "standing": "#56b4e930",
    "walking": "#009e7326",
    "sitting": "#cc79a738",
    "fault": "#e0202040",
}
SOURCES = {
    "hardware": "the hardware ports",
    "sim": "emulated devices and simulated physics, not a real robot",
    "mock": "emulated devices, not a real robot",
}
STYLE = """
dl { display: grid; gap: .6em 1.5em; grid-template-columns: repeat(auto-fit, minmax(220px, 1fr)) }
dt { opacity: .7; font-size: 12px } dd { margin: 0; font-weight: 600 }
.events { max-height: 18em; overflow: auto }
.events td:first-child { text-align: right; white-space: nowrap }
""" + "".join(f".{state} {{ fill: {tint}; background: {tint} }}" for state, tint in STATE_COLOURS.items())


class Timeline:
    """Every number in the ticks between two times, by its path, such as `attitude.roll`."""

    def __init__(self, segments: Sequence[Segment], start: float, end: float) -> None:
        self.bands: list[Band] = []
        self.events: list[tuple[float, str]] = []
        self.policies: dict[str, None] = {}
        self._samples: defaultdict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        """Rows of a time and numbers that came together, by their paths' prefix and then their names."""
        self.zero_ns = 0
        self.length = 0.0
        """Seconds of the whole log."""
        for segment in segments:
            for entry in segment.entries():
                self.zero_ns = self.zero_ns or entry.time_ns
                time = self.length = (entry.time_ns - self.zero_ns) * 1e-9
                if not start <= time <= end:
                    continue
                if entry.topic == layout.TICK:
                    message = entry.message
                    self._add_state(message["state"], time)
                    self._add_numbers("", message, time)
                elif entry.topic == layout.EVENTS:
                    self.events.append((time, entry.message["message"]))
                elif entry.topic == layout.POLICY and b'"name"' in entry.data:
                    self.policies[entry.message["name"]] = None

    def trace(self, path: str, label: str = "", colour: int = 0, scale: float = 1.0) -> Trace:
        parts = [np.zeros((0, 2))]
        for (prefix, *names), rows in self._samples.items():
            if path.startswith(prefix) and (name := path.removeprefix(prefix)) in names:
                parts.append(np.frombuffer(rows).reshape(-1, 1 + len(names))[:, [0, 1 + names.index(name)]])
        samples = np.concatenate(parts)
        times, values = (samples[samples[:, 0].argsort(kind="stable")] if len(parts) > 2 else samples).T
        return Trace(label, times, values * scale, colour)

    def _add_numbers(self, prefix: str, message: layout.Message, time: float) -> None:
        numbers = {}
        for key, value in message.items():
            if type(value) is float or type(value) is int:
                numbers[key] = value
            elif type(value) is dict:
                self._add_numbers(f"{prefix}{key}.", value, time)
        if numbers:
            self._samples[prefix, *numbers].fromlist([time, *numbers.values()])

    def _add_state(self, state: str, time: float) -> None:
        if self.bands and 0 <= time - self.bands[-1].end < MAX_GAP:
            self.bands[-1] = Band(self.bands[-1].kind, self.bands[-1].start, time)
            if self.bands[-1].kind == state:
                return
        self.bands.append(Band(state, time, time))


def write_report(segments: Sequence[Segment], out: Path, start: float = 0.0, end: float = math.inf) -> None:
    check_output(out, ".html", ".htm")
    timeline = Timeline(segments, start, end)
    if not timeline.bands:
        span = f"from {start:g} to {end:g} s" if end < math.inf else f"after {start:g} s"
        raise SkitterError(
            f"{segments[0].path}: no ticks were recorded {span}; the log lasts {timeline.length:.1f} s"
        )
    header = segments[0].header
    joints = header["joints"].split(",")
    began = datetime.fromtimestamp(timeline.zero_ns * 1e-9, UTC)
    title = f"{header['robot']}, {began:%Y-%m-%d %H:%M:%S} UTC"
    files = " to ".join(dict.fromkeys([segments[0].path.name, segments[-1].path.name]))
    about = f"{files}."
    if header.get("hal") in SOURCES:
        about += f" Recorded from {SOURCES[header['hal']]}."
    if header.get("dry_run") == "True":
        about += " A dry run: nothing was sent to the servos."
    if any(segment.cut_short for segment in segments):
        about += " Cut short: power was lost, the controller was killed, or it is still recording."
    facts = "".join(
        f"<div><dt>{label}</dt><dd>{escape(text)}</dd></div>"
        for label, text in _facts(timeline, joints).items()
    )
    markup = paragraph(about) + f"<dl>{facts}</dl>" + section("Events", _events(timeline))
    overlay = overlay_section(
        header,
        [(band.start, band.end) for band in timeline.bands if band.kind == "walking"],
        [timeline.trace(f"targets.{joint}") for joint in joints],
        [timeline.trace(f"servos.{joint}.angle") for joint in joints],
    )
    write_page(out, title, markup + overlay + _charts(timeline, joints), svg_chart.STYLE + STYLE)


def _facts(timeline: Timeline, joints: list[str]) -> dict[str, str]:
    def seconds(state: str | None = None) -> str:
        return f"{sum(band.end - band.start for band in timeline.bands if state in (None, band.kind)):.1f} s"

    late = timeline.trace("lateness", scale=1000).values
    volts = timeline.trace("battery_volts").values
    tilts = np.concatenate([timeline.trace(f"attitude.{a}", scale=DEGREES).values for a in ("roll", "pitch")])
    celsius, joint = max((timeline.trace(f"servos.{j}.celsius").values.max(initial=0), j) for j in joints)
    return {
        "Recorded": f"{seconds()}, {len(late)} ticks",
        "Walking": seconds("walking"),
        "Policies run": ", ".join(timeline.policies) or "none",
        "Faults": str(sum(band.kind == "fault" for band in timeline.bands)),
        "Largest roll or pitch": f"{np.abs(tilts).max(initial=0):.1f}°",
        "Lowest battery": f"{volts.min():.2f} V" if len(volts) else "not read",
        "Hottest servo": f"{celsius:.0f} °C, {joint}" if celsius else "not read",
        "Tick lateness": f"median {np.median(late):.1f} ms, worst {late.max():.1f} ms",
    }


def _events(timeline: Timeline) -> str:
    shown = timeline.events[-MAX_EVENTS:]
    rows = "".join(f"<tr><td>{time:.2f} s<td>{escape(text)}" for time, text in shown)
    earlier = len(timeline.events) - len(shown)
    note = f"<p>{earlier} earlier events are left out; choose a time with --from and --to.</p>" * bool(
        earlier
    )
    return f'{note}<div class="events"><table>{rows}</table></div>' if rows else "<p>None.</p>"


def _charts(timeline: Timeline, joints: list[str]) -> str:
    first, last = min(band.start for band in timeline.bands), max(band.end for band in timeline.bands)
    span = (first, max(last, first + 0.1))

    def draw(title: str, traces: list[Trace], least_range: float, width: int = 1080) -> str:
        return chart(title, traces, span, timeline.bands, least_range=least_range, width=width)

    def group(field: str, names: Sequence[str], scale: float = 1.0) -> list[Trace]:
        return [timeline.trace(f"{field}.{name}", name, colour, scale) for colour, name in enumerate(names)]

    def readings(joint: str, quantity: str, colour: int, scale: float = 1.0) -> Trace:
        return replace(timeline.trace(f"servos.{joint}.{quantity}", "", colour, scale), dots=True)

    legs = []
    # The left legs come first; each is drawn beside its right one.
    for hip in sorted(range(0, len(joints), 3), key=lambda hip: hip % (len(joints) // 2)):
        traces = []
        for colour, joint in enumerate(joints[hip : hip + 3]):
            traces.append(timeline.trace(f"targets.{joint}", joint.rpartition("_")[2], colour, DEGREES))
            traces.append(readings(joint, "angle", colour, DEGREES))
        legs.append(draw(joints[hip].rpartition("_")[0].replace("_", " "), traces, 20, width=532))
    heat = [readings(joint, "celsius", index % 3) for index, joint in enumerate(joints)]
    heat[:3] = [replace(t, label=j.rpartition("_")[2]) for t, j in zip(heat[:3], joints, strict=False)]
    states = "".join(f'<span><i class="{state}"></i>{state}</span>' for state in STATE_COLOURS)
    return "".join(
        [
            f"<h2>Motion</h2><p>Time is in seconds. Shading shows the state:{states}</p>",
            draw("Command, m/s and rad/s", group("command", ("vx", "vy", "yaw_rate")), 0.2),
            draw("Attitude, degrees", group("attitude", layout.ANGLES, DEGREES), 10),
            draw("Gyro, degrees/s", group("gyro", layout.AXES, DEGREES), 20),
            draw("Specific force, m/s²", group("accel", layout.AXES), 2),
            "<h2>Joints</h2><p>In degrees. Lines are the targets sent; dots are angles read back.</p>",
            f'<div class="pairs">{"".join(legs)}</div><h2>Health</h2>',
            draw("Battery, V", [timeline.trace("battery_volts")], 1),
            draw("Servo temperatures, °C", heat, 10) if any(len(t.values) for t in heat) else "",
            draw("Tick lateness, ms", [timeline.trace("lateness", scale=1000)], 1),
        ]
    )
