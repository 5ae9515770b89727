import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.search.objectives import Constraint
from mstm_tf.search.space import DesignSpace
from tests.search.paraboloids import SPACE, evaluate_designs


def test_apply_constraints_narrows_ranges_and_fixes_collapsed_ones():
    constraints = list(map(Constraint.parse_text, ["a>=2", "b<=1", "near<=0"]))
    assert SPACE.apply_constraints(constraints, "") == DesignSpace({"b": (-2, 1)}, {"c": 7, "a": 2})


def test_apply_constraints_rejects_excluded_range():
    with pytest.raises(InputError, match="no design satisfies a>=3; its range is -2 to 2"):
        SPACE.apply_constraints([Constraint.parse_text("a>=3")], "its range is")


def test_remove_duplicates_keeps_first_of_near_duplicates():
    trials = evaluate_designs([{"a": 0, "b": b} for b in (0, 0.1, 1)])
    assert SPACE.remove_duplicates(trials) == [trials[0], trials[2]]
