"""Build the models in `saved_models`: simulate, train, measure coverage on fresh runs, and export.

python pipelines/shipped_models.py WORK [--problems flyer] [--out saved_models]
"""

from pathlib import Path

import cyclopts
from msgspec.structs import replace
from reference_models import train_reference_model
from scored_runs import Choices, train_and_score

from mstm_tf.hydro.problem import BUILT_IN
from mstm_tf.models.card import Card
from mstm_tf.models.surrogate import Surrogate
from mstm_tf.serving.saved_model import export_version
from mstm_tf.simulate import simulate

CORRECTOR_EPOCHS = {"flyer": 8, "absorber": 6, "mosaic": 6}
"""The other problems get the `residual` model of their reference set."""
CORRECTOR_RUN_COUNT = 64
CORRECTOR_SEED = 1


def train_shipped_model(work: Path, problem: str) -> Path:
    """Train and score the model of `problem`, and return its run directory."""
    if problem not in CORRECTOR_EPOCHS:
        return train_reference_model(work, problem, "residual")[0]
    runs = work / f"{problem}-training"
    simulate(problem, out=runs, runs=CORRECTOR_RUN_COUNT, seed=CORRECTOR_SEED)
    run_directory = work / f"{problem}-shipped"
    epochs = CORRECTOR_EPOCHS[problem]
    train_and_score(problem, runs, run_directory, model="corrector", epochs=epochs)
    return run_directory


def export_portable_model(run_directory: Path, export_directory: Path) -> Path:
    """Export a run as version 1, with relative data locations, so that it holds no local path."""
    card = Card.read(run_directory)
    provenance = replace(card.provenance, data_location=f"{run_directory.name}/data")
    coarse = card.coarse and replace(card.coarse, data_location="")
    card = replace(card, provenance=provenance, coarse=coarse)
    surrogate = Surrogate.load(run_directory)
    return export_version(surrogate, card, run_directory, export_directory / "1", replace=True)


def main(
    work: Path, *, problems: Choices = tuple(BUILT_IN), out: Path = Path("saved_models")
) -> None:
    """Replace each model in `out`. Repeating the command resumes.

    Args:
        work: The directory for simulations, runs and reports.
        problems: The models to build.
        out: The directory for the exports.
    """
    for problem in problems:
        run_directory = train_shipped_model(work, problem)
        print(f"Exported to {export_portable_model(run_directory, out / problem)}")


if __name__ == "__main__":
    cyclopts.run(main)
