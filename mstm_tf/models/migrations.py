"""Conversions of files that earlier releases stored."""

from collections.abc import Container
from typing import Any

from msgspec.structs import replace

from mstm_tf.models.ranges import pad_range
from mstm_tf.models.residual import ResidualConfig


def migrate_card(card: Any) -> Any:
    """Return a `Card` that was parsed from any format version, with the current meaning."""
    if card.format_version < 2 and isinstance(card.architecture, ResidualConfig):
        card = replace(card, architecture=replace(card.architecture, revision=1))
    if card.format_version < 4 and isinstance(card.architecture, ResidualConfig):
        card = replace(card, architecture=replace(card.architecture, kernel_size_1d=3))
    if card.format_version < 3 and card.description.recipe and not card.provenance.training.init:
        # These cards hold the ranges of the problem file, which the runs may not cover. The
        # design scaling holds the runs' own, unless it was inherited from another model.
        ranges = dict(card.ranges)
        for name, bounds in zip(card.design, card.design_scaling):
            low, high = pad_range(name, *bounds)
            ranges[name] = (max(low, ranges[name][0]), min(high, ranges[name][1]))
        card = replace(card, ranges=ranges)
    return card


def get_weight_average_key(checkpoint_keys: Container[str]) -> str:
    """Return the name of the arrays from which a checkpoint's moving average resumes.

    Checkpoints of release 0.2.0 and earlier hold no average, so it starts from their weights.
    """
    return "average" if "average/0" in checkpoint_keys else "weights"
