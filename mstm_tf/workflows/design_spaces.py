"""The design space over which `sensitivity` and `infer` vary a model's parameters."""

from collections.abc import Mapping

from mstm_tf.core.errors import InputError
from mstm_tf.core.trajectory import GridSpacing
from mstm_tf.hydro.experiment import Experiment
from mstm_tf.models.card import Card
from mstm_tf.models.compatibility import validate_ranges
from mstm_tf.search.space import DesignSpace


def create_trained_space(card: Card, source: object, fixed: Mapping[str, float]) -> DesignSpace:
    """Return the trained ranges of the parameters that varied in training and are not `fixed`.

    Raises:
        InputError: `fixed` has an unknown parameter or a value outside its range, or leaves no
            parameter free. The message names `source`.
    """
    ranges = {k: bounds for k, bounds in card.ranges.items() if k not in GridSpacing._fields}
    if unknown := [name for name in fixed if name not in ranges]:
        raise InputError(f"{source}: has no parameter {unknown[0]}; it has {', '.join(ranges)}")
    validate_ranges(card, f"{source}: --fix", fixed, hint="")
    if recipe := card.description.recipe:
        space = DesignSpace.from_model(card, Experiment(recipe).problem, fixed, [])
    else:
        space = DesignSpace(
            {k: v for k, v in ranges.items() if k in card.design - fixed.keys()}, fixed
        )
    if not space.ranges:
        raise InputError(f"{source}: has no parameter that varied in training and is not fixed")
    return space
