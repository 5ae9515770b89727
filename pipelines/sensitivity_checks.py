"""Compare Sobol indices with the Ishigami function's exact ones, and with the solver's on `flyer`.

python pipelines/sensitivity_checks.py ishigami
python pipelines/sensitivity_checks.py flyer MODEL OUT
"""

import itertools
from pathlib import Path

import cyclopts
import numpy as np
import pandas

from mstm_tf import measure_quantities, read_runs
from mstm_tf.analysis.response_surface import fit_response_surface
from mstm_tf.analysis.sensitivity import SobolAnalysis
from mstm_tf.core.files import parse_toml
from mstm_tf.core.sampling import sample_unit_cube
from mstm_tf.hydro.problem import Problem, read_problem_text
from mstm_tf.sensitivity import sensitivity
from mstm_tf.simulate import simulate

app = cyclopts.App()
INDEX_COLUMNS = ["first_order", "total", "total_low", "total_high"]


def print_comparison(table: pandas.DataFrame) -> None:
    """Print `table`, whose columns are `INDEX_COLUMNS` and the true first-order and total index."""
    print(table.to_string(float_format="{:.3f}".format))
    errors = {name: (table[name] - table[f"true_{name}"]).abs().max() for name in INDEX_COLUMNS[:2]}
    print("Largest error:", ", ".join(f"{name} {error:.3f}" for name, error in errors.items()))
    misses = np.maximum(table.total_low - table.true_total, table.true_total - table.total_high)
    print(f"{(misses < 5e-4).sum()} of {len(table)} intervals hold the true total, to 3 decimals.")


@app.command(name="ishigami")
def check_ishigami(*, budget: int = 256) -> None:
    """Analyze sin x + 7 sin² y + 0.1 z⁴ sin x from `budget` designs, as `sensitivity` does."""
    points = sample_unit_cube(3, budget, seed=0)
    x, y, z = np.pi * (2 * points.T - 1)
    values = np.sin(x) * (1 + 0.1 * z**4) + 7 * np.sin(y) ** 2
    surface = fit_response_surface(points, values, np.zeros(budget))
    effects = SobolAnalysis(3, seed=0).compute_effects(surface.predict_values, surface.error)
    table = pandas.DataFrame({name: getattr(effects, name) for name in INDEX_COLUMNS}, list("xyz"))
    main_variances = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8, 0])
    interaction_variance = 0.1**2 * np.pi**8 * 8 / 225
    variance = main_variances.sum() + interaction_variance
    table["true_first_order"] = main_variances / variance
    table["true_total"] = (main_variances + interaction_variance * np.array([1, 0, 1])) / variance
    print_comparison(table)


def compute_grid_indices(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the first-order and total indices (parameter, 2) of `values` on a quadrature grid.

    Args:
        values: Has an axis for each parameter.
        weights: Those of one axis's nodes, which sum to 1.
    """
    grid_weights = np.prod(np.meshgrid(*[weights] * values.ndim), 0)

    def compute_explained_variance(averaged_axes: tuple[int, ...]) -> float:
        means = np.average(values, averaged_axes, grid_weights, keepdims=True)
        return (grid_weights * (means - np.average(values, weights=grid_weights)) ** 2).sum()

    axes = range(values.ndim)
    variance = compute_explained_variance(())
    variances = [
        (
            compute_explained_variance(tuple(other for other in axes if other != axis)),
            variance - compute_explained_variance((axis,)),
        )
        for axis in axes
    ]
    return np.array(variances) / variance


@app.command(name="flyer")
def check_flyer(model: Path, out: Path, *, nodes: int = 7) -> None:
    """Compare the indices of `model` with those of solver runs on a Gauss–Legendre grid.

    Args:
        model: A model of `flyer`.
        out: The directory for the solver's runs and the report. Repeating the command resumes.
        nodes: The grid's points along each parameter.
    """
    ranges = parse_toml(read_problem_text("flyer"), Problem, "flyer").ranges
    positions, weights = np.polynomial.legendre.leggauss(nodes)
    levels = [np.interp(positions, (-1, 1), (r.low, r.high)) for r in ranges.values()]
    designs = out / f"grid{nodes}.csv"
    out.mkdir(parents=True, exist_ok=True)
    pandas.DataFrame(itertools.product(*levels), columns=list(ranges)).to_csv(designs, index=False)
    paths = simulate("flyer", designs=designs, out=designs.with_suffix(""))
    truth = measure_quantities(read_runs(*paths)).sort_values(list(ranges))

    table = sensitivity(model, out=out / model.name).query("status != 'constant'")
    table = table.set_index(["quantity", "parameter"])[[*INDEX_COLUMNS, "status"]]
    shape = (nodes,) * len(ranges)
    table[["true_first_order", "true_total"]] = np.concatenate(
        [
            compute_grid_indices(truth[name].to_numpy().reshape(shape), weights / 2)
            for name in table.index.unique("quantity")
        ]
    )
    print_comparison(table)


if __name__ == "__main__":
    app()
