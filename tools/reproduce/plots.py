"""Pictures for a report, inlined in its page."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def grid(rows: int, columns: int, row_height: float = 2.6) -> tuple[Figure, np.ndarray]:
    figure = Figure((11, rows * row_height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def smooth(values: np.ndarray, window: int) -> np.ndarray:
    """A centred moving mean, over fewer points near the ends."""
    kernel = np.ones(max(min(window, len(values)), 1))
    return np.convolve(values, kernel, "same") / np.convolve(np.ones(len(values)), kernel, "same")


def plot_curves(axes: Axes, seeds: list[np.ndarray], label: str, colour: str, factor: float = 1.0) -> None:
    """One line for each seed's (steps, value) points."""
    for number, points in enumerate(seed for seed in seeds if len(seed)):
        values = smooth(points[:, 1], len(points) // 50) * factor
        axes.plot(points[:, 0] / 1e6, values, color=colour, label=None if number else label)
    axes.set_xlabel("million steps")


def png_image(content: bytes) -> str:
    return f'<figure><img alt="" src="data:image/png;base64,{base64.b64encode(content).decode()}"></figure>'


def image(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return png_image(content.getvalue())
