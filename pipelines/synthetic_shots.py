"""Infer the parameters of noisy synthetic `flyer` shots, and score the posteriors.

python pipelines/synthetic_shots.py OUT
"""

import contextlib
import io
import time
from pathlib import Path

import cyclopts
import numpy as np
import pandas
from scipy.signal import lfilter

from mstm_tf import Trajectory, read_runs
from mstm_tf.infer import infer
from mstm_tf.simulate import simulate

HISTORY = "back_velocity_x"
SAMPLE_COUNT = 5000
CORRELATION_TIME = 0.03
"""That of the correlated noise, in µs."""
MAX_TIME_OFFSET = 5.0


def write_record(
    run: Trajectory, path: Path, noise: tuple[float, float], generator: np.random.Generator
) -> None:
    """Write the free-surface velocity of `run` in ns and m/s, with noise and a random offset."""
    histories = run.gauge_histories
    times = np.linspace(0, run.times[-1], SAMPLE_COUNT)
    velocities = np.interp(times, histories.times, histories.columns[HISTORY])
    white, innovations = generator.standard_normal((2, SAMPLE_COUNT))
    correlation = np.exp(-times[1] / CORRELATION_TIME)
    innovations[1:] *= np.sqrt(1 - correlation**2)
    correlated = lfilter([1], [1, -correlation], innovations)
    velocities += velocities.max() * (noise[0] * white + noise[1] * correlated)
    times += generator.uniform(-MAX_TIME_OFFSET, MAX_TIME_OFFSET)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = np.column_stack([1e4 * velocities, 1e3 * times])
    np.savetxt(path, rows, "%.4f", header="velocity (m/s)  time (ns)")


def main(
    out: Path,
    *,
    source: str = "flyer",
    shots: int = 40,
    seed: int = 1,
    white_noise: float = 0.01,
    correlated_noise: float = 0.01,
    runs: int | None = None,
) -> None:
    """Print the coverage and the median error of each parameter. Repeating the command resumes.

    Args:
        out: The directory for the shots and the results.
        source: The problem, or a model of it.
        shots: How many space-filling shots.
        seed: Chooses the shots and their noise. `infer` chooses its own runs with seed 0.
        white_noise: A standard deviation, as a fraction of the peak velocity.
        correlated_noise: The same, for noise with a correlation time of 30 ns.
        runs: As for infer.
    """
    tables = []
    paths = simulate("flyer", out=out / "shots", runs=shots, seed=seed)
    for index, run in enumerate(read_runs(*paths)):
        directory = out / run.name
        record = directory / "record.txt"
        if not (directory / "posterior.csv").exists():
            generator = np.random.default_rng([seed, index])
            write_record(run, record, (white_noise, correlated_noise), generator)
            start_time = time.process_time()
            with contextlib.redirect_stdout(io.StringIO()):
                options = {"history": HISTORY, "cache": out / "solver", "runs": runs}
                infer(source, record=record, out=directory, **options)
            print(f"{run.name}: {time.process_time() - start_time:.1f} CPU s", flush=True)
        table = pandas.read_csv(directory / "posterior.csv")
        tables.append(table.assign(truth=table["parameter"].map(run.design)))

    table = pandas.concat(tables)
    table["is_covered"] = table["truth"].between(table["low"], table["high"])
    table["error"] = (table["median"] / table["truth"] - 1).abs().fillna(np.inf)
    table["width"] = (table["high"] - table["low"]) / table["truth"]
    for name, rows in table.groupby("parameter", sort=False):
        print(
            f"{name}: coverage {rows['is_covered'].mean():.1%}, median error "
            f"{rows['error'].median():.2%}, median width {rows['width'].median():.2%};",
            rows["status"].value_counts().to_dict(),
        )
    print(f"All parameters: coverage {table['is_covered'].mean():.1%}")


if __name__ == "__main__":
    cyclopts.run(main)
