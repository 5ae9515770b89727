"""The text summary of a data set, in which a misread file is visible before any training."""

from collections.abc import Sequence

from mstm_tf.core.description import Role
from mstm_tf.core.formatting import format_notes
from mstm_tf.core.trajectory import SPACING_UNIT_KEYS
from mstm_tf.data.manifest import Manifest
from mstm_tf.data.splits import SPLITS

_REQUIRED_KEYS = {
    "unit labels": ["[units]"],
    "CM": ["[roles] density"],
    "mass error": ["[roles] density", "geometry"],
    "mass conservation": ["[roles] density", "geometry", "[boundaries]"],
    "shock-front errors": ["[roles] pressure", "impact_axis"],
    "quiescence constraint": ["[roles] pressure", "[roles] velocity_x and velocity_y"],
    "transmitted pressure and impulse": ["[roles] pressure", "[gauges]"],
    "IoU and material averages": ["[roles] material", "material_bounds"],
}
"""The keys of a `--describe` file that each feature needs."""


def format_dataset_summary(manifest: Manifest) -> str:
    """Return the runs, frames, grid, design, fields and disabled features, a line each."""
    description = manifest.description
    runs = manifest.runs
    ranges = {
        name: _format_range([run.parameters[name] for run in runs]) for name in runs[0].parameters
    }
    dx, dy, dt = (ranges.pop(name) for name in SPACING_UNIT_KEYS)
    length_unit, time_unit = (
        f" {description.units[key]}" if key in description.units else ""
        for key in ("length", "time")
    )
    split_counts = ", ".join(f"{len(manifest.get_runs(split))} {split}" for split in SPLITS)
    frame_counts = _format_range([run.frame_count for run in runs])
    grid = "{} × {} cells (x × y)".format(*manifest.grid_shape)
    geometry = f", {description.geometry}" if description.geometry else ""
    design = "; ".join(f"{description.format_label(name)} {text}" for name, text in ranges.items())
    lines = [
        f"Runs     {len(runs)}: {split_counts}",
        f"Frames   {frame_counts} a run, {dt}{time_unit} apart",
        f"Grid     {grid} of {dx} × {dy}{length_unit}{geometry}",
        f"Design   {design or 'none (add --designs TABLE.csv if the runs have parameters)'}",
        "Fields   with their ranges in the training runs",
        *_format_field_ranges(manifest),
    ]
    if gauged_run_count := sum(run.gauge_file is not None for run in runs):
        lines.append(f"Gauges   histories for {gauged_run_count} of {len(runs)} runs")
    lines += format_notes(manifest.notes, len(runs))
    lines += [f"Skipped  {error}" for error in manifest.skipped]
    if disabled_features := _format_disabled_features(manifest):
        lines += ["Disabled until a --describe file gives:", *disabled_features]
    return "\n".join(lines)


def _format_range(values: Sequence[float]) -> str:
    low = f"{min(values):.4g}"
    high = f"{max(values):.4g}"
    return low if low == high else f"{low} to {high}"


def _format_field_ranges(manifest: Manifest) -> list[str]:
    labels = [manifest.description.format_label(name) for name in manifest.fields]
    width = max(map(len, labels))
    return [
        f"  {label:{width}}  {_format_range([low, high])}{' (constant)' if low == high else ''}"
        for label, low, high in zip(labels, manifest.minimum, manifest.maximum)
    ]


def _format_disabled_features(manifest: Manifest) -> list[str]:
    description = manifest.description

    def has_role(role: Role) -> bool:
        return description.get_field_index(role, manifest.fields) is not None

    is_stated = {
        "geometry": description.geometry,
        "impact_axis": description.impact_axis,
        "material_bounds": description.material_bounds,
        "[boundaries]": description.has_all_boundaries,
        "[units]": {"length", "time", *manifest.fields} <= description.units.keys(),
        "[gauges]": description.gauges,
        "[roles] density": has_role("density"),
        "[roles] pressure": has_role("pressure"),
        "[roles] material": has_role("material"),
        "[roles] velocity_x and velocity_y": has_role("velocity_x") and has_role("velocity_y"),
    }
    return [
        f"  {feature}: {', '.join(missing_keys)}"
        for feature, keys in _REQUIRED_KEYS.items()
        if (missing_keys := [key for key in keys if not is_stated[key]])
    ]
