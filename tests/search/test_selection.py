from dataclasses import replace

from mstm_tf.search.objectives import Constraint, OptimizationProblem
from mstm_tf.search.selection import select_verification_designs
from tests.search.paraboloids import SPACE, evaluate_designs

PROBLEM = OptimizationProblem({"b": -1}, [Constraint.parse_text("sum<=6")])
RANKING = evaluate_designs([{"a": 0, "b": b} for b in (6, 5.9, 5, 4.5, 4, 3)])


def test_select_verification_designs_increases_constraint_margin():
    ranking = [replace(t, bounds={"sum": (0, 1.5 * t.predicted["sum"])}) for t in RANKING]
    selected = select_verification_designs(SPACE, PROBLEM, ranking, 3)
    assert [trial.design["b"] for trial in selected] == [6, 4.5, 4]


def test_select_verification_designs_skips_near_duplicates():
    selected = select_verification_designs(SPACE, PROBLEM, RANKING, 9)
    assert [trial.design["b"] for trial in selected] == [6, 5, 4.5, 4, 3]
