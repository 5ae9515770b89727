"""Time the Python calls on runs or on a model, for `benchmark.py`, and print the cells as JSON.

python tools/benchmark_calls.py runs|model DIRECTORY
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import mstm_tf

BATCH_SIZES = (1, 16)
_SAMPLING_SECONDS = 0.1
_MAX_REPETITION_SECONDS = 1.0


@dataclass
class Usage:
    """The wall time, the CPU time and the peak resident memory of a block of code."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    gigabytes: float = 0.0


class Call(NamedTuple):
    """A line of the table. With `window_count`, it is given in windows per second."""

    label: str
    function: Callable[[], object]
    window_count: int = 0


@contextmanager
def measure_usage(of_children: bool = False) -> Iterator[Usage]:
    """Measure the block. Memory is sampled: of this process, or summed over its descendants."""
    usage = Usage()
    parent = psutil.Process()
    is_finished = threading.Event()

    def sample_memory() -> None:
        with suppress(psutil.NoSuchProcess):
            processes = parent.children(recursive=True) if of_children else [parent]
            total = sum(process.memory_info().rss for process in processes)
            usage.gigabytes = max(usage.gigabytes, total / 1e9)

    def sample_until_finished() -> None:
        while not is_finished.wait(_SAMPLING_SECONDS):
            sample_memory()

    threading.Thread(target=sample_until_finished, daemon=True).start()
    start_time = time.perf_counter()
    start_cpu_time = sum(os.times()[:4])
    try:
        yield usage
    finally:
        usage.seconds = time.perf_counter() - start_time
        usage.cpu_seconds = sum(os.times()[:4]) - start_cpu_time
        is_finished.set()
        sample_memory()


def measure_call(call: Call) -> str:
    """Return a cell with the time of a repeated call, that of the first, and the peak memory."""
    with measure_usage() as usage:
        times = []
        # A first call may trace or compile, so even a slow call is repeated once.
        while len(times) < 2 or (len(times) < 10 and sum(times[1:]) < _MAX_REPETITION_SECONDS):
            start_time = time.perf_counter()
            call.function()
            times.append(time.perf_counter() - start_time)
    seconds = float(np.median(times[1:]))
    value = f"{call.window_count / seconds:,.0f}/s" if call.window_count else _format_time(seconds)
    return f"{value} ({_format_time(times[0])}), {usage.gigabytes:.1f} GB"


def _format_time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1e3 * seconds:.0f} ms"


def list_run_calls(directory: Path) -> Iterator[Call]:
    """Yield the calls on simulation files."""
    yield Call("`read_runs`", lambda: mstm_tf.read_runs(directory))
    runs = mstm_tf.read_runs(directory)
    yield Call("`runs[0].to_xarray`", lambda: runs[0].to_xarray())
    yield Call("`measure_quantities`", lambda: mstm_tf.measure_quantities(runs))


def list_model_calls(directory: Path) -> Iterator[Call]:
    """Yield the calls on the model of a run directory: the API, signatures, page and training."""
    yield Call("`load_model`", lambda: mstm_tf.load_model(directory))
    model = mstm_tf.load_model(directory)
    rng = np.random.default_rng(0)

    def sample_designs(count: int) -> list[dict[str, float]]:
        """Return new designs, so that no cache has their results."""
        return [{k: rng.uniform(*v) for k, v in model.ranges.items()} for _ in range(count)]

    for method in (model.predict_runs, model.predict_quantities):
        for count in BATCH_SIZES:
            label = f"`{method.__name__}`, {count}"
            yield Call(label, lambda method=method, count=count: method(sample_designs(count)))
    yield Call("`predict_designs`, 1", lambda: model.predict_designs(sample_designs(1)))
    corrects_runs = model.card.architecture.corrects_coarse_runs
    experiment = model.experiment.create_coarse() if corrects_runs else model.experiment
    run = experiment.run_simulation(sample_designs(1)[0])
    if corrects_runs:
        yield Call("`correct_runs`, 1", lambda: model.correct_runs([run]))
    yield from _list_signature_calls(directory, model, run)
    yield from _list_explorer_calls(model, sample_designs)
    if not corrects_runs:
        yield from _list_training_calls(directory, model)


def _list_signature_calls(
    directory: Path, model: mstm_tf.Model, run: mstm_tf.Trajectory
) -> Iterator[Call]:
    from mstm_tf.framework import tf
    from mstm_tf.models.model_directory import RUN_EXPORT
    from mstm_tf.serving.signatures import get_input_specs

    card = model.card
    saved_model = tf.saved_model.load(directory / RUN_EXPORT)
    # The last signature is `from_initial` or `from_coarse`, if the model has either.
    name, specs = get_input_specs(card).popitem()
    row = {
        "window": run.frames[: card.window],
        "initial": run.frames[0],
        "coarse": run.frames,
        "steps": np.int32(card.frame_count - (1 if "initial" in specs else card.window)),
        "design": card.design_matrix([run.parameters])[0],
    }
    for count in BATCH_SIZES:
        inputs = {key: tf.constant(np.stack([row[key]] * count)) for key in specs}
        yield Call(f"`{name}`, {count}", partial(saved_model.signatures[name], **inputs))


def _list_explorer_calls(
    model: mstm_tf.Model, sample_designs: Callable[[int], list[dict[str, float]]]
) -> Iterator[Call]:
    from mstm_tf.reporting.display_units import DATA_UNITS
    from mstm_tf.reporting.explorer.catalog import RunCatalog
    from mstm_tf.reporting.explorer.server import create_app

    client = create_app(RunCatalog("", model, []), DATA_UNITS).test_client()

    def request_view() -> None:
        key = "model:" + ",".join(f"{k}={v}" for k, v in sample_designs(1)[0].items())
        response = client.get("/api/view", query_string={"run": key, "field": "pressure"})
        if response.status_code != 200:
            sys.exit(f"/api/view: {response.text}")

    yield Call("`explore`, the server's view of a design", request_view)


def _list_training_calls(directory: Path, model: mstm_tf.Model) -> Iterator[Call]:
    from mstm_tf.training.cluster import find_cluster
    from mstm_tf.training.trainer import Trainer
    from mstm_tf.workflows.datasets import find_training_dataset

    trainer = Trainer(model.card, find_training_dataset(model.card, directory), find_cluster())
    yield Call("training windows", lambda: trainer.train_step(0), trainer.sampler.windows_per_step)


if __name__ == "__main__":
    calls = {"runs": list_run_calls, "model": list_model_calls}[sys.argv[1]](Path(sys.argv[2]))
    print(json.dumps({call.label: measure_call(call) for call in calls}))
