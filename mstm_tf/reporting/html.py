"""Rendering the HTML templates of this package."""

import base64
import math
from pathlib import Path

import jinja2

from mstm_tf.core.files import write_atomically
from mstm_tf.core.formatting import format_count

REPORT_FILE = "report.html"


def write_page(template: str, target: Path, **values: object) -> None:
    """Write the result of `render_page` atomically to `target`."""
    page = render_page(template, **values)
    with write_atomically(target) as path:
        path.write_text(page, "utf-8")


def render_page(template: str, **values: object) -> str:
    """Render `template`, which extends page.html, with `values`, which are escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mstm_tf.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_format_number, count_of=format_count, data_url=_encode_data_url
    )
    return environment.get_template(template).render(values)


def _format_number(value: float | None, digit_count: int = 3) -> str:
    if value is None or math.isnan(value):
        return "–"
    if 0 < abs(value) < 0.01 or abs(value) >= 1e6:
        return f"{value:.{digit_count - 1}e}"
    return f"{float(f'{value:.{digit_count}g}'):,g}"


def _encode_data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
