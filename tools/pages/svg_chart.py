"""Time charts as inline SVG. The robot has no plotting library, and a report must open with no network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 46, 14, 8, 22
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MAX_GAP = 0.5
"""Seconds without a sample, beyond which a line is broken."""
STYLE = """
.pairs { display: grid; grid-template-columns: repeat(auto-fit, minmax(400px, 1fr)); gap: 0 1em }
text { opacity: .7; font-size: 12px; fill: currentColor }
svg { width: 100%; display: block } span { margin-left: 1em; white-space: nowrap }
i { display: inline-block; width: .8em; height: .8em; margin-right: .3em; border-radius: 2px }
path { fill: none; stroke-linecap: round; stroke-linejoin: round }
.grid { stroke: #8883 } .line { stroke-width: 1.1 } .dots { stroke-width: 3.5 }
"""


@dataclass(frozen=True)
class Trace:
    label: str
    times: np.ndarray
    values: np.ndarray
    colour: int = 0
    dots: bool = False


@dataclass(frozen=True)
class Band:
    """A stretch of time, shaded by the CSS class `kind`."""

    kind: str
    start: float
    end: float


def chart(
    title: str,
    traces: Sequence[Trace],
    span: tuple[float, float],
    bands: Sequence[Band],
    *,
    least_range: float,
    width: int = 1080,
    height: int = 150,
    max_gap: float = MAX_GAP,
) -> str:
    """`least_range` keeps a quiet signal's noise from filling the chart."""
    thinned = [_thin(trace, span, width // 4 if trace.dots else width) for trace in traces]
    values = np.concatenate([np.zeros(0), *(trace.values for trace in thinned)])
    if not len(values):
        return f"<figure><figcaption><b>{escape(title)}</b> nothing recorded</figcaption></figure>"
    middle, half = (values.max() + values.min()) / 2, 0.55 * max(np.ptp(values), least_range)
    low, high, floor = middle - half, middle + half, height - BOTTOM

    def x(time: Any) -> Any:
        return np.interp(time, span, (LEFT, width - RIGHT))

    def y(value: Any) -> Any:
        return np.interp(value, (low, high), (floor, TOP))

    parts = [
        f'<rect class="{escape(band.kind)}" x="{x(band.start):.1f}" y="{TOP}" '
        f'width="{x(band.end) - x(band.start):.1f}" height="{floor - TOP}"/>'
        for band in bands
    ]
    for value in round_numbers(low, high, 5):
        parts.append(f'<path class="grid" d="M{LEFT} {y(value):.1f}H{width - RIGHT}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y(value) + 4:.1f}" text-anchor="end">{value:g}</text>')
    for time in round_numbers(*span, width // 80):
        parts.append(f'<path class="grid" d="M{x(time):.1f} {TOP}V{floor}"/>')
        parts.append(f'<text x="{x(time):.1f}" y="{height - 6}" text-anchor="middle">{time:g}</text>')
    gap = max(max_gap, 3 * (span[1] - span[0]) / width)
    for trace in thinned:
        starts = np.diff(trace.times, prepend=-math.inf) >= (-1 if trace.dots else gap)
        steps = (
            f"M{across:.1f} {up:.1f}h0" if start else f"L{across:.1f} {up:.1f}"
            for start, across, up in zip(starts, x(trace.times), y(trace.values), strict=True)
        )
        kind = "dots" if trace.dots else "line"
        parts.append(f'<path class="{kind}" stroke="{COLOURS[trace.colour]}" d="{"".join(steps)}"/>')
    legend = "".join(
        f'<span><i style="background:{COLOURS[trace.colour]}"></i>{escape(trace.label)}</span>'
        for trace in traces
        if trace.label
    )
    return (
        f"<figure><figcaption><b>{escape(title)}</b>{legend}</figcaption>"
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg></figure>"
    )


def round_numbers(low: float, high: float, most: int) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, for an axis."""
    power = 10.0 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= most)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _thin(trace: Trace, span: tuple[float, float], columns: int) -> Trace:
    """Keep the lowest and highest sample of each column, so that a long log keeps every spike."""
    finite = np.isfinite(trace.values)
    times, values = trace.times[finite], trace.values[finite]
    if len(times) > 2 * columns:
        column = np.interp(times, span, (0, columns)).astype(int)
        order = np.lexsort((values, column))
        firsts = np.flatnonzero(np.diff(column[order], prepend=-1))
        kept = np.unique(order[np.concatenate([firsts, firsts - 1])])
        times, values = times[kept], values[kept]
    return Trace(trace.label, times, values, trace.colour, trace.dots)
