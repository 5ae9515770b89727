"""An analytic wave profile, whose parameters a record should recover."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from mstm_tf.analysis.gauges import Reading
from mstm_tf.data.tables.records import Record
from mstm_tf.inference.emulator import HistoryEmulator
from mstm_tf.inference.refinement import GaugeRun, sample_designs
from mstm_tf.inference.space import ParameterBox

PRIOR = ParameterBox(["height", "depth", "unused"], np.array([[1, 0.1, 0], [3, 0.6, 1]]), {})
TRUTH = {"height": 2.2, "depth": 0.3, "unused": 0.5}
TIME_OFFSET = -7.0


def compute_wave(design, times):
    """Return a step of `height` that arrives earlier if it is higher, then a dip of `depth`."""
    delays = times - (0.9 - 0.1 * design["height"])
    dip = design["depth"] * np.exp(-(((delays - 0.7) / 0.1) ** 2))
    return design["height"] * (1 + np.tanh(delays / 0.01)) / 2 - dip


def simulate_waves(designs):
    times = np.linspace(0, 2, 1001)
    return [GaugeRun(d, Reading(times, compute_wave(d, times), True)) for d in designs]


def create_emulator(run_count=24):
    designs, histories = zip(*simulate_waves(sample_designs(PRIOR, run_count, seed=0)))
    return HistoryEmulator(PRIOR.encode_designs(designs), histories)


def create_record(sample_count=2000, correlation_time=1e-9, noise=0.03, **overrides):
    """Return a noisy record of `TRUTH`. All sample counts share one realization of the noise."""
    times = np.linspace(0, 2, 10_000)
    correlation = np.exp(-times[1] / correlation_time)
    innovations = np.random.default_rng(1).normal(0, noise, len(times))
    values = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], innovations)
    values += compute_wave(TRUTH | overrides, times)
    step = len(times) // sample_count
    return Record(Path("shot.txt"), times[::step] + TIME_OFFSET, values[::step])
