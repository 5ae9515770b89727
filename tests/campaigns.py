"""A hydrocode with a closed-form result, for campaigns that describe their own problem."""

import csv
from pathlib import Path

import numpy as np
import pytest

from mstm_tf.campaign import campaign

PROBLEM = """
[ranges]
a = { low = 0, high = 1 }
b = { low = 0, high = 2, units = "cm" }

[layout]
axes = "TXY"

[gauges]
wall = { side = "x_high" }
"""


@pytest.fixture
def skip_campaign_page(monkeypatch):
    """Write no `report.html`, whose plots take most of a small campaign's time."""
    monkeypatch.setattr("mstm_tf.reporting.campaign_report.write_campaign_page", lambda *_: None)


def compute_peak(a, b):
    return 1 + (a - 0.3) ** 2 + (b - 1.2) ** 2


def write_output(path, a, b):
    """Write a run whose `transmitted_pressure` is `compute_peak(a, b)`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    history = compute_peak(a, b) * np.array([0, 1, 1, 1, 0.5, 0.2])
    np.savez(path, pressure=history[:, None, None] * np.ones((4, 4)))


def run_campaign(**options):
    """Run a campaign for `PROBLEM`, with `problem.toml` and `out` in the working directory."""
    if not Path("problem.toml").exists():
        Path("problem.toml").write_text(PROBLEM)
    defaults = {"minimize": "transmitted_pressure", "out": "out", "train_minutes": 0}
    return campaign("problem.toml", **defaults | options)


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def answer_request(directory="out/hydrocode"):
    """Write the output of each design in `out/next.csv`."""
    for row in read_rows("out/next.csv"):
        write_output(Path(directory, f"{row['name']}.npz"), float(row["a"]), float(row["b"]))
