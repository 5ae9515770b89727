"""The style, color scales and rendering that all plots share."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from mstm_tf.core.description import Description, Role
from mstm_tf.core.trajectory import Trajectory

MAX_FIELDS = 16
"""Images show at most this many fields; tables show all."""
PAGE_WIDTH = 10.6
"""The width of a report's figures, in inches."""
BLUE = "#1f6fb2"
"""The color of predictions. templates/style.css and templates/plots.js have the same colors."""
ORANGE = "#c2571a"
"""The color of the solver's results."""
GREEN = "#2c8a4b"
GRAY = "#c3c9d4"
INK = "#1c2330"
MIN_RELATIVE_SPAN = 1e-3
"""A scale spans at least this fraction of its values' magnitude, which hides float32 round-off."""
_LINE_COLORS = (
    BLUE,
    ORANGE,
    GREEN,
    "#7d52a8",
    "#c9a100",
    "#1a9ba8",
    "#c43d78",
    "#7a5643",
    "#7b8494",
    INK,
)
_DPI = 110
_PRIMARY_ROLES: tuple[Role, ...] = ("density", "pressure", "temperature")

# Mathtext is disabled, because users' names may contain dollar signs.
plot_style = matplotlib.rc_context(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.prop_cycle": matplotlib.rcsetup.cycler(color=_LINE_COLORS),
        "axes.formatter.useoffset": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
)


class ColorScale(NamedTuple):
    """A Matplotlib colormap and its limits."""

    colormap: str
    norm: Normalize


def compute_color_scale(
    values: np.ndarray, is_signed: bool = False, magnitude: float = 0.0
) -> ColorScale:
    """Return a scale that ignores outliers. It is centered on 0 for values of both signs.

    Args:
        magnitude: As for `widen_limits`.
    """
    low, high = np.quantile(values, [0.001, 0.999]).tolist()
    low, high = widen_limits(low, high, magnitude)
    if is_signed or low < -0.05 * abs(high):
        limit = max(-low, high)
        return ColorScale("RdBu_r", Normalize(-limit, limit))
    return ColorScale("viridis", Normalize(low, high))


def compute_field_scale(run: Trajectory, name: str) -> ColorScale:
    """Return the color scale of the field `name` over the whole run."""
    return compute_color_scale(run[name], magnitude=compute_field_magnitude(run, name))


def compute_field_magnitude(run: Trajectory, name: str) -> float:
    """Return the largest absolute value of the field `name`, and of the fields in the same unit.

    A field that is zero except for round-off, such as the transverse velocity of a planar wave,
    has no magnitude of its own.
    """
    description = run.description
    velocities = {description.get_field_name(role) for role in ("velocity_x", "velocity_y")}
    unit = description.units.get(name, "1")
    return max(
        float(np.abs(run[other]).max())
        for other in run.fields
        if other == name
        or {name, other} == velocities
        or description.units.get(other) == unit != "1"
    )


def widen_limits(low: float, high: float, magnitude: float = 0.0) -> tuple[float, float]:
    """Return the limits of an axis or color scale, widened so that round-off is not visible.

    Args:
        magnitude: The size of the numbers that the values were computed from, if it is larger.
    """
    min_span = MIN_RELATIVE_SPAN * max(abs(low), abs(high), magnitude) or 2.0
    padding = max(min_span - (high - low), 0) / 2
    return low - padding, high + padding


def get_primary_fields(run: Trajectory, roles: Sequence[Role] = _PRIMARY_ROLES) -> list[str]:
    """Return the fields that have `roles`, with other fields in place of those that are missing."""
    names = filter(run.fields.__contains__, map(run.description.get_field_name, roles))
    return list(dict.fromkeys([*names, *run.fields]))[: len(roles)]


def format_axis_labels(description: Description) -> list[str]:
    """Return the labels of the two spatial axes, with their units."""
    names = "xy"
    if description.geometry == "axisymmetric":
        names = "zr" if description.impact_axis == "x" else "rz"
    return [description.format_label(name, "length") for name in names]


def select_frame_indices(start: int, stop: int, count: int) -> np.ndarray:
    """Return up to `count` evenly spaced indices from `start` to `stop` − 1."""
    return np.unique(np.linspace(start, stop - 1, count).round().astype(int))


@plot_style
def render_png(figure: Figure) -> bytes:
    """Return `figure` as a PNG file. `savefig` would draw it twice."""
    return encode_png(create_renderer(figure, [])())


def compute_comparison_scales(
    truth: np.ndarray, prediction: np.ndarray, magnitude: float = 0.0
) -> list[tuple[np.ndarray, ColorScale]]:
    """Return the truth, the prediction and their difference, each with its color scale."""
    magnitude = max(magnitude, float(np.abs(truth).max()))
    scale = compute_color_scale(truth, magnitude=magnitude)
    difference = prediction - truth
    return [
        (truth, scale),
        (prediction, scale),
        (difference, compute_color_scale(difference, True, magnitude)),
    ]


def format_time(run: Trajectory, index: int) -> str:
    """Return the time of frame `index`, with its unit."""
    return f"t = {run.times[index]:.3g} {run.description.units.get('time', '')}".strip()


def create_renderer(figure: Figure, animated: Sequence[Artist]) -> Callable[[], Image.Image]:
    """Return a function that renders `figure`. Axes are slow to draw, so it blits `animated`."""
    canvas = FigureCanvasAgg(figure)
    figure.set_dpi(_DPI)
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        # Positioning even an empty label measures the tick labels of all aligned axes.
        if not axis.get_label_text():
            axis.set_label_coords(0, 0)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    for artist in animated:
        artist.set_visible(False)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    def render_figure() -> Image.Image:
        canvas.restore_region(background)
        for artist in animated:
            artist.set_visible(True)
            figure.draw_artist(artist)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    return render_figure


def encode_png(image: Image.Image) -> bytes:
    """Return `image` as a PNG file."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()
