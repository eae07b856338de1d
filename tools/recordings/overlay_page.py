"""The part of a report that sets the robot against the simulation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hal.description import Robot, load_robot, robot_names
from tools.pages.html_page import paragraph, section, table, verdict
from tools.pages.svg_chart import Trace, chart
from tools.recordings.overlay import LASTING_SHARE, LEAD_IN, Overlay, play_walks

TITLE = "Against the simulation"
LEAST_ERROR = np.radians(2.5)
TIMES_ITS_PEERS = 3.0
TIMES_THE_UPSET = 2.0
COMMON_ERROR = np.radians(2)
CHART_SECONDS = 6.0


def overlay_section(
    header: dict[str, str], walks: Sequence[tuple[float, float]], targets: list[Trace], readings: list[Trace]
) -> str:
    robot = load_robot(header["robot"]) if header["robot"] in robot_names() else None
    if robot is None or ",".join(robot.joint_names) != header["joints"]:
        return section(TITLE, paragraph("This skitter has no description of the robot in this recording."))
    try:
        overlay = play_walks(robot, walks, targets, readings)
    except ModuleNotFoundError:
        advice = (
            "This install has no simulator. Copy the recording to a PC whose skitter has the sim extra, "
            "and run skitter report there to compare each joint with a simulated one."
        )
        return section(TITLE, paragraph(advice))
    if overlay is None or np.isnan(overlay.lasting).all():
        advice = f"Too little to compare: walk for 10 s or more. A walk's first {LEAD_IN:g} s is left out."
        return section(TITLE, paragraph(advice))
    names, worst_first = robot.joint_names, np.argsort(-overlay.lasting).tolist()
    about = (
        f"The targets of {overlay.seconds:.0f} s of walking were played on a healthy simulated robot, "
        "on a level floor. The error is how far the angles read back were from its angles. "
        f"A joint exceeds its lasting error in {LASTING_SHARE:.0%} of its readings, so it ignores jolts."
    )
    rows = [
        (
            names[j],
            *(
                _degrees(value)
                for value in (overlay.lasting[j], peer_error(robot, overlay, j), overlay.errors[j])
            ),
            overlay.counts[j],
        )
        for j in worst_first
    ]
    errors = table(("Joint", "Lasting error, °", "On other legs, °", "RMS error, °", "Readings"), rows)
    charts = [_chart(names[j], overlay, j, targets[j], readings[j]) for j in worst_first]
    worst, rest = (f'<div class="pairs">{"".join(part)}</div>' for part in (charts[:4], charts[4:]))
    rest = f"<details><summary>The other joints</summary>{rest}</details>"
    return section(TITLE, *_findings(robot, overlay), paragraph(about), errors, worst, rest)


def peer_error(robot: Robot, overlay: Overlay, joint: int) -> float:
    """The same joint's on the other legs, or on the opposite one if more: that meets the same obstacles."""
    hips = np.array([leg[0].origin for leg in robot.legs])
    opposite = np.abs(hips - hips[joint // 3] * (1, -1, 1)).sum(axis=1).argmin()
    alike = overlay.lasting[joint % 3 :: 3]
    others = np.delete(alike, joint // 3)
    known = others[np.isfinite(others)]
    return float(np.fmax(np.median(known), alike[opposite])) if len(known) else np.nan


def _findings(robot: Robot, overlay: Overlay) -> list[str]:
    # What the simulation cannot know, such as a joist, throws many joints off, and some far more than others.
    upset = np.nanquantile(overlay.errors, 0.75)
    if upset > COMMON_ERROR:
        text = (
            f"Many joints are {_degrees(upset)}° RMS or more from the simulation, so none is singled out. "
            "Rough ground or a lively gait does that: record the default policy on a level floor. If this is "
            "such a walk, check the load and the battery, and measure the servos with skitter identify."
        )
        return [verdict(text, False)]
    findings = []
    for joint in np.argsort(-overlay.lasting).tolist():
        error, peers = overlay.lasting[joint], peer_error(robot, overlay, joint)
        if error > max(TIMES_ITS_PEERS * peers, TIMES_THE_UPSET * upset, LEAST_ERROR):
            findings.append(
                f"{robot.joint_names[joint]} stands out: {_degrees(error)}° from the simulation, against "
                f"{_degrees(peers)}° on other legs. Its servo may be slow or weak, or its leg may bind; "
                "skitter rig test times it with no load."
            )
    return [verdict(text, False) for text in findings] or [verdict("No joint stands out.", True)]


def _chart(name: str, overlay: Overlay, joint: int, target: Trace, read: Trace) -> str:
    span = overlay.times[0], min(overlay.times[0] + CHART_SECONDS, overlay.times[-1])
    traces = [
        replace(target, label="target", colour=4),
        Trace("simulated", overlay.times, overlay.angles[:, joint]),
        replace(read, label="read", colour=1, dots=True),
    ]
    for index, trace in enumerate(traces):
        shown = (trace.times >= span[0]) & (trace.times <= span[1])
        traces[index] = replace(trace, times=trace.times[shown], values=np.degrees(trace.values[shown]))
    return chart(f"{name}, °", traces, span, [], least_range=10, width=532, height=130)


def _degrees(angle: float) -> str:
    return f"{np.degrees(angle):z.1f}" if np.isfinite(angle) else "-"
