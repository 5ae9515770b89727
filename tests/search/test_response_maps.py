import pytest

from mstm_tf.search.objectives import OptimizationProblem
from mstm_tf.search.response_maps import compute_response_maps, select_map_parameters
from mstm_tf.search.space import DesignSpace
from tests.search.paraboloids import evaluate_designs

SPACE = DesignSpace({"a": (-2, 3), "b": (-2, 8), "c": (0, 1)}, {})


def compute_maps(center, budget=108):
    return compute_response_maps(SPACE, list(SPACE.ranges), center, evaluate_designs, budget)


def test_compute_response_maps_covers_each_pair_through_center():
    maps = compute_maps({"a": 1, "b": 1.5, "c": 0.3})
    assert len(maps) == 3
    assert maps[0].axes == {"a": [-2, -1, 0, 1, 2, 3], "b": [-2, 0, 1.5, 4, 6, 8]}
    assert maps[0].trials[1].design == {"a": -2, "b": 0, "c": 0.3}


@pytest.mark.parametrize("value", [-2, -1.99, 0.123, 3])
def test_compute_response_maps_includes_center_and_ends_of_ranges(value):
    center = {"a": value, "b": 7.7, "c": 0.01}
    for response_map in compute_maps(center):
        assert center in [trial.design for trial in response_map.trials]
        assert all((axis[0], axis[-1]) == SPACE.ranges[n] for n, axis in response_map.axes.items())


@pytest.mark.parametrize(("budget", "expected"), [(1, 6), (256, 9)])
def test_compute_response_maps_refines_with_budget(budget, expected):
    assert len(compute_maps({"a": 0, "b": 0, "c": 0}, budget)[0].axes["a"]) == expected


def test_select_map_parameters_leads_with_most_influential():
    space = DesignSpace({"c": (0, 1), "d": (0, 1), "a": (0, 1), "b": (0, 5)}, {})
    trials = evaluate_designs(space.sample_designs(16, 0))
    assert select_map_parameters(space, OptimizationProblem({"sum": 1}), trials)[:2] == ["b", "a"]
