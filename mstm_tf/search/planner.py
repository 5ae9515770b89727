"""The strategy of a campaign: the next runs, as a function of the runs so far."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from mstm_tf.search.acquisition import (
    Candidates,
    Choice,
    Criterion,
    GaussianProcessModel,
    select_batch,
)
from mstm_tf.search.objectives import OptimizationProblem
from mstm_tf.search.records import RunRecord, get_design_key
from mstm_tf.search.samples import (
    RESOLUTION,
    Samples,
    encode_runs,
    find_distant_points,
    has_valid_values,
)
from mstm_tf.search.space import DesignSpace
from mstm_tf.search.trust_region import TrustRegion, partition_samples

_MAX_MODEL_RUNS = 128
"""A Gaussian process is fitted to this many runs: those nearest to its region's center."""
_MAX_PAIRED_RUNS = 64
"""The correction is fitted to this many fine runs, the best ones."""
_MAX_INITIAL_FINE_RUNS = 8
_MIN_INITIAL_COARSE_RUNS = 48
_MIN_RUNS_PER_REFINED_PARAMETER = 4
_COARSE_BATCH_SIZE = 16
_MAX_REGION_COUNT = 4
_RUNS_PER_STAGE = 144
"""The coarse search halves its number of trust regions after each this many runs."""
_FINE_SPACING = 0.03
"""The fine runs that a batch selects from the coarse runs differ by this fraction of a range."""
_EXTREME_INTERVAL = 3
"""One weighting in this many is one objective alone, which extends the Pareto front."""
_INTERVAL_SCORE = float(norm.ppf(0.95))


class Batch(NamedTuple):
    """The next runs. They are empty if every distinct design has been run."""

    is_coarse: bool
    runs: list[RunRecord]


@dataclass(frozen=True)
class Planner:
    """Proposes batches by Bayesian optimization in trust regions.

    With coarse runs, the regions search the coarse values, under constraints that the fine runs so
    far correct. Fine runs are then selected by the corrected values of the coarse runs.

    Attributes:
        run_count: The budget of fine runs.
        coarse_ratio: The coarse runs for each fine run; 0 for none.
        has_correction: Whether fine runs correct the coarse values. The benchmark disables this,
            and the next two, to measure what they contribute.
        has_gradients: Whether the candidates include the surrogate's optima.
        has_trust_regions: Whether the candidates are near the best runs.
    """

    space: DesignSpace
    problem: OptimizationProblem
    run_count: int
    seed: int = 0
    coarse_ratio: int = 0
    has_correction: bool = True
    has_gradients: bool = True
    has_trust_regions: bool = True

    def plan_batch(
        self, fine: Sequence[RunRecord], coarse: Sequence[RunRecord], count: int
    ) -> Batch:
        """Return up to `count` fine runs, or else the coarse runs that must precede them."""
        generator = np.random.default_rng([self.seed, len(fine), len(coarse)])
        fine = [run for run in fine if self.space.fixed.items() <= run.design.items()]
        batch = (
            self._plan_with_coarse(fine, coarse, count, generator) if self.coarse_ratio else None
        )
        if not batch or not batch.runs:
            batch = Batch(False, self._plan_without_coarse(fine, count, generator))
        elif not batch.is_coarse:
            batch = Batch(False, self._add_refinements(fine, batch.runs, generator))
        number = 1 + max((run.batch for run in (coarse if batch.is_coarse else fine)), default=0)
        for run in batch.runs:
            run.batch = number
        return batch

    def _plan_without_coarse(
        self, fine: Sequence[RunRecord], count: int, generator: np.random.Generator
    ) -> list[RunRecord]:
        samples = self._collect_samples(fine)
        initial_count = min(len(self.space.ranges) + 1, _MAX_INITIAL_FINE_RUNS)
        runs = []
        if samples.is_eligible.any() and samples.is_valid.sum() >= initial_count:
            runs = self._search_regions(samples, fine, count, 1, generator)
        return runs or self._sample_space(fine, count)

    def _add_refinements(
        self, fine: Sequence[RunRecord], runs: list[RunRecord], generator: np.random.Generator
    ) -> list[RunRecord]:
        """Replace the last half of `runs` with proposals from the fine runs, if those suffice.

        The coarse runs' grid error is rough, which limits how closely they locate an optimum.
        """
        samples = self._collect_samples(fine)
        # Batches of one alternate between the two sources.
        count = (len(runs) + len(fine) % 2) // 2
        min_run_count = _MIN_RUNS_PER_REFINED_PARAMETER * len(self.space.ranges)
        if not count or samples.is_eligible.sum() < min_run_count:
            return runs
        refinements = self._search_regions(samples, fine, count, 1, generator)
        runs = self._select_distinct(runs, refinements)[: len(runs) - len(refinements)]
        return runs + refinements

    def _plan_with_coarse(
        self,
        fine: Sequence[RunRecord],
        coarse: Sequence[RunRecord],
        count: int,
        generator: np.random.Generator,
    ) -> Batch | None:
        """Return None if the coarse runs offer no candidate for a fine run."""
        coarse_by_design = {get_design_key(run.design): run for run in coarse}
        valid_runs = [run for run in fine if has_valid_values(run, self.problem)]
        best_runs = sorted(valid_runs, key=self._get_rank)[:_MAX_PAIRED_RUNS]
        paired = {get_design_key(run.design): run for run in best_runs}
        repeats = [
            RunRecord(design=r.design) for k, r in paired.items() if k not in coarse_by_design
        ]
        if repeats or not coarse:
            initial_count = max(3 * len(self.space.ranges), _MIN_INITIAL_COARSE_RUNS)
            return Batch(
                True, repeats + self._sample_space(repeats, 0 if coarse else initial_count)
            )
        samples = self._collect_samples(coarse)
        if not samples.is_eligible.any():
            return None
        pairs = [(run, coarse_by_design[key]) for key, run in paired.items()]
        correction, factors = self._fit_correction(pairs, samples.values)

        # The first fine batch starts the correction. Half of the coarse runs precede the second.
        # Without a second they precede the first, unless they would seek an uncorrected limit.
        may_search = fine or (count >= self.run_count and not self.problem.constraints)
        planned_count = sum(run.batch > 0 for run in fine) + count
        if may_search and len(coarse) < self.coarse_ratio * (planned_count + self.run_count) / 2:
            # An objective's correction, extrapolated from few runs, would hide the best basins.
            is_constrained = np.isin(self.problem.names, [c.name for c in self.problem.constraints])
            candidates = Candidates(samples.points, samples.values, factors * is_constrained)
            corrected = samples._replace(values=candidates.predict_responses(correction).mean)
            region_count = max(_MAX_REGION_COUNT >> (len(coarse) // _RUNS_PER_STAGE), 1)
            runs = self._search_regions(
                corrected, coarse, _COARSE_BATCH_SIZE, region_count, generator
            )
            if runs:
                return Batch(True, [RunRecord(design=run.design) for run in runs])

        known = self._collect_samples(fine)
        is_open = known.find_open_points(samples.points, encode_runs(fine, self.space))
        is_open &= find_distant_points(samples.points, self._encode_pending(fine), _FINE_SPACING)
        rows = np.flatnonzero(is_open & samples.is_eligible)
        if not len(rows):
            return None
        candidates = Candidates(samples.points[rows], samples.values[rows], factors[rows])
        criteria = self._create_criteria(samples, count, generator)
        known_values = known.values[known.is_eligible]
        runs = []
        for choice in select_batch(correction, candidates, criteria, known_values, _FINE_SPACING):
            design = coarse[rows[choice.row]].design
            runs.append(
                self._create_record(design, choice, "its corrected coarse run")
                if pairs
                else RunRecord(design=design, reason="among the best coarse runs")
            )
        return Batch(False, runs)

    def _fit_correction(
        self, pairs: Sequence[tuple[RunRecord, RunRecord]], coarse_values: np.ndarray
    ) -> tuple[GaussianProcessModel, np.ndarray]:
        """Fit the difference of each (fine, coarse) pair; relative, for a positive quantity.

        Returns:
            Its surrogate, and the factors that convert it to a difference from `coarse_values`.
        """
        is_relative = np.nanmin(coarse_values, 0) > 0
        factors = np.where(is_relative, coarse_values, 1)
        pairs = [pair for pair in pairs if has_valid_values(pair[1], self.problem)]
        if not (pairs and self.has_correction):
            origin = np.zeros((1, len(self.space.ranges)))
            return GaussianProcessModel(origin, np.zeros_like(factors[:1])), factors
        fine, coarse = map(self._collect_samples, zip(*pairs))
        differences = (fine.values - coarse.values) / np.where(is_relative, coarse.values, 1)
        return GaussianProcessModel(fine.points, differences), factors

    def _search_regions(
        self,
        samples: Samples,
        runs: Sequence[RunRecord],
        count: int,
        region_count: int,
        generator: np.random.Generator,
    ) -> list[RunRecord]:
        """Propose up to `count` runs near the best `samples`, which differ from all of `runs`.

        One objective has a region in each of `region_count` basins. Several objectives have a
        region for each of several random weightings.
        """
        if len(self.problem.objectives) > 1:
            criteria = self._create_criteria(samples, min(count, _MAX_REGION_COUNT), generator)
            searches = [(samples, criterion) for criterion in criteria]
        else:
            (criterion,) = self._create_criteria(samples, 1, generator)
            basin_count = region_count if self.has_trust_regions else 1
            searches = [(b, criterion) for b in partition_samples(samples, criterion, basin_count)]
        proposals: list[RunRecord] = []
        pending_points = self._encode_pending(runs)
        for (basin, criterion), slots in zip(searches, np.array_split(range(count), len(searches))):
            region = TrustRegion.from_samples(basin, criterion)
            if not self.has_trust_regions:
                region = TrustRegion(region.center, 1.0)
            surrogate = self._fit_local_surrogate(samples, region)
            known_values = basin.values[basin.is_eligible]
            # Regions that share their samples would otherwise repeat each other's proposals.
            earlier_points = encode_runs(proposals if basin is samples else [], self.space)
            for point in [*pending_points, *earlier_points]:
                surrogate = surrogate.assume_prediction(point)
                known_values = np.vstack(
                    [known_values, surrogate.predict_responses(point[None]).mean]
                )
            origins = region.center[None]
            if self.has_gradients:
                origins = np.vstack([origins, region.find_optima(surrogate, criterion)])
            points = region.sample_candidates(origins, generator)
            taken_points = encode_runs([*runs, *proposals], self.space)
            spacing = max(RESOLUTION, region.radius / 10)
            is_open = samples.find_open_points(points, taken_points)
            points = points[is_open & find_distant_points(points, pending_points, spacing)]
            if not len(points):
                continue
            criteria = [criterion] * len(slots)
            source = f"the runs so far, in a trust region of ±{region.radius:.0%}"
            for choice in select_batch(
                surrogate, Candidates(points), criteria, known_values, spacing
            ):
                design = self.space.decode_point(points[choice.row])
                proposals.append(self._create_record(design, choice, source))
        return proposals

    def _fit_local_surrogate(self, samples: Samples, region: TrustRegion) -> GaussianProcessModel:
        samples = samples.select_rows(samples.is_valid)
        distances = np.linalg.norm(samples.points - region.center, axis=1)
        points, values, _ = samples.select_rows(distances.argsort()[:_MAX_MODEL_RUNS])
        linear_columns = {
            self.problem.names.index(name): (index, *bounds)
            for index, (name, bounds) in enumerate(self.space.ranges.items())
            if name in self.problem.names
        }
        extent = max(np.ptp(points, 0).mean(), region.radius)
        return GaussianProcessModel(points, values, linear_columns, extent=extent)

    def _sample_space(self, runs: Sequence[RunRecord], count: int) -> list[RunRecord]:
        """Return the first `count` designs of the space-filling sequence that `runs` lack."""
        sequence = self.space.sample_designs(2 * (len(runs) + count), self.seed)
        designs = {get_design_key(design): design for design in sequence}.values()
        records = [RunRecord(design=design, reason="space-filling") for design in designs]
        # The runs of `simulate` follow the same sequence, but their designs are not rounded.
        return self._select_distinct(records, runs)[:count]

    def _select_distinct(
        self, runs: Sequence[RunRecord], others: Sequence[RunRecord]
    ) -> list[RunRecord]:
        """Return the `runs` whose designs differ from all of `others` by more than rounding."""
        points, other_points = (encode_runs(group, self.space) for group in (runs, others))
        return list(itertools.compress(runs, find_distant_points(points, other_points)))

    def _encode_pending(self, runs: Sequence[RunRecord]) -> np.ndarray:
        return encode_runs([run for run in runs if run.is_pending], self.space)

    def _create_criteria(
        self, samples: Samples, count: int, generator: np.random.Generator
    ) -> list[Criterion]:
        """Return `count` weightings of the objectives. Most are random."""
        values = samples.values[samples.is_eligible]
        objective_count = len(self.problem.objectives)
        preferences = generator.dirichlet(np.ones(objective_count), count)
        for index, preference in enumerate(preferences, len(samples.points)):
            cycle, phase = divmod(index, _EXTREME_INTERVAL)
            if not phase:
                preference[:] = np.arange(objective_count) == cycle % objective_count
        return [Criterion.from_values(self.problem, values, row) for row in preferences]

    def _create_record(self, design: dict[str, float], choice: Choice, source: str) -> RunRecord:
        means, deviations = (array.tolist() for array in choice.prediction)
        predictions = {
            name: (mean, mean - _INTERVAL_SCORE * deviation, mean + _INTERVAL_SCORE * deviation)
            for name, mean, deviation in zip(self.problem.names, means, deviations)
            if name not in design
        }
        reason = "predicted to improve" if choice.is_improvement else "uncertain, and may improve"
        if self.problem.constraints:
            reason += f", {choice.feasibility:.0%} likely to be feasible"
        return RunRecord(design=design, reason=f"{reason}; from {source}", predictions=predictions)

    def _get_rank(self, run: RunRecord) -> tuple[float, list[float]]:
        return self.problem.sum_violations(run.outcome), self.problem.compute_costs(run.outcome)

    def _collect_samples(self, runs: Sequence[RunRecord]) -> Samples:
        return Samples.from_records(runs, self.space, self.problem)


def get_default_coarse_ratio(space: DesignSpace) -> int:
    """Return the coarse runs for each fine run: twice the number of free parameters, 16 to 40."""
    return int(np.clip(2 * len(space.ranges), 16, 40))
