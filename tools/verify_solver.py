"""Solve every verification problem, print the errors, and plot the exact solutions."""

import csv
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mstm_tf.hydro.materials import MATERIALS
from mstm_tf.hydro.verification import cases, exact, experiments
from mstm_tf.reporting.figures import plot_style, render_png

IMPACTS = {
    "Al → Al, 2 km/s": ("Al", "Al", 0.2, 0),
    "W → Cu, 2.3 km/s": ("W", "Cu", 0.23, 0),
    "W → Al, 2.3 km/s": ("W", "Al", 0.23, 0),
    **{f"W → Al of porosity {p}": ("W", "Al", 0.23, p) for p in (0.25, 0.5, 0.75)},
}
CELL_COUNTS = (200, 400, 800, 1600)
VELOCITY_LABELS = {"xlabel": "time (µs)", "ylabel": "free-surface velocity (m/s)"}


def report_convergence(
    axes: Axes,
    title: str,
    simulate_case: Callable[[int], cases.Profile],
    measure_plateau: Callable[[cases.Profile], tuple[float, float]],
    expected: tuple[float, float],
) -> None:
    """Print a row of the table, and draw the solution on 400 cells."""
    profiles = list(map(simulate_case, CELL_COUNTS))
    order = -np.polyfit(
        np.log(CELL_COUNTS), np.log([profile.density_error for profile in profiles]), 1
    )[0]
    pressure, density = np.abs(np.divide(measure_plateau(profiles[-1]), expected) - 1)
    errors = f"{profiles[0].density_error:.1e} | {profiles[-1].density_error:.1e} | {order:.2f}"
    print(f"| {title} | {pressure:.2%} | {density:.2%} | {errors} |")
    plotted = profiles[1]
    axes.plot(plotted.position, plotted.exact_density, "k", linewidth=0.8, label="exact")
    axes.plot(plotted.position, plotted.fields["density"], ".", markersize=2.5, label="solver")
    axes.set(title=title, xlabel="position (cm)", ylabel="density (g/cm³)")


def create_plateau_reader(
    low: float, high: float
) -> Callable[[cases.Profile], tuple[float, float]]:
    return lambda profile: (
        profile.compute_mean("pressure", low, high),
        profile.compute_mean("density", low, high),
    )


def plot_sedov(axes: Axes) -> None:
    x, density = cases.simulate_sedov(200)
    rays = {"axis": (x, density[:, 0]), "diagonal": (x * 2**0.5, density.diagonal())}
    for name, (radius, ray_density) in (rays | {"radius": (x, density[0])}).items():
        print(f"Sedov: shock at {radius[ray_density.argmax()]:.3f} along the {name}")
        axes.plot(radius, ray_density, linewidth=1, label=name)
    axes.axvline(1, color="k", linewidth=0.8)
    axes.set(title="Sedov, r–z", xlabel="distance (cm)", ylabel="density (g/cm³)", xlim=(0, 1.2))
    axes.legend(frameon=False)


def plot_precursor(axes: Axes) -> None:
    speed, pressure = exact.compute_elastic_precursor(MATERIALS["Al"])
    piston_speed = 0.01
    time = 1.2
    profile = cases.simulate_piston("Al", piston_speed, time, has_strength=True, cell_count=2000)
    front = profile.position[profile.fields["pressure"] > pressure / 2].max()
    print(f"Precursor: {10 * (front / time + piston_speed):.3f} km/s; exact {10 * speed:.3f}")
    axes.plot(profile.position, 100 * profile.fields["pressure"])
    axes.axvline((speed - piston_speed) * time, color="k", linewidth=0.8)
    axes.set(title="Elastic precursor, Al", xlabel="position (cm)", ylabel="pressure (GPa)")
    axes.set_xlim(0.5, 0.85)


def plot_porous_hugoniot(axes: Axes) -> None:
    shocks = [exact.solve_hugoniot(MATERIALS["Al"], up, 0.75) for up in np.linspace(0.05, 0.35)]
    axes.plot([s.density for s in shocks], [100 * s.pressure for s in shocks], "k", linewidth=0.8)
    for speed in (0.1, 0.2, 0.3):
        (pressure, density), shock = cases.measure_porous_state("Al", speed, 0.75)
        print(
            f"Anomalous: up {10 * speed:g} km/s, density {density:.3f}; exact {shock.density:.3f}"
        )
        axes.plot(density, 100 * pressure, "C0o")
    axes.set(title="Hugoniot, porosity 0.75", xlabel="density (g/cm³)", ylabel="pressure (GPa)")


def plot_crush_piston(axes: Axes, piston_speed: float) -> None:
    run, expected = experiments.simulate_crush_piston(piston_speed)
    errors = np.abs(np.divide(experiments.measure_crush_waves(run), expected) - 1)
    title = f"P-α piston, {1e4 * piston_speed:g} m/s"
    print(f"{title}: both waves' speeds and states within {errors.max():.2%}")
    elastic, compaction = expected
    fronts = [(wave.shock_speed - piston_speed) * run.times[-1] for wave in (compaction, elastic)]
    pressures = [100 * compaction.pressure, 100 * elastic.pressure, 0]
    axes.plot(run.cell_centers[0], 100 * run["pressure"][-1, :, 0], label="solver")
    axes.stairs(pressures, [0, *fronts, 1], baseline=None, color="k", zorder=3, label="exact")
    axes.set(title=title, xlabel="position (cm)", ylabel="pressure (GPa)")
    axes.legend(frameon=False)


def plot_spall(axes: Axes) -> None:
    copper = MATERIALS["Cu"]
    plateau = exact.compute_free_surface_speed(copper, experiments.COPPER_DESIGN["speed"])
    for strength in (0.5, 1.3, 2.5):
        design = experiments.COPPER_DESIGN | {"spall_strength": strength}
        record = experiments.simulate_flyer(design, has_strength=False)
        recovered = experiments.measure_spall_strength(record)
        error = record.compute_mean(*experiments.PLATEAU_TIMES) / plateau - 1
        print(f"Spall at {strength} GPa: recovered {recovered:.3f}; plateau error {error:.1e}")
        axes.plot(record.times, 1e4 * record.velocities, label=f"spall at {strength} GPa")
        pull_back = 2e3 * strength / (copper.density * copper.sound_speed)
        axes.plot([1.7, 2.0], [1e4 * plateau - pull_back] * 2, "k", linewidth=0.8)
    axes.set(title="Pull-back without shear strength", xlim=(0.8, 2.2), **VELOCITY_LABELS)
    axes.legend(frameon=False, loc="lower center")


def plot_copper_record(axes: Axes) -> None:
    record = experiments.simulate_flyer(experiments.COPPER_DESIGN, has_strength=True)
    plateau, delay = experiments.measure_copper_record(record)
    print(f"Copper record: plateau {1e4 * plateau:.1f} m/s, precursor to main rise {delay:.3f} µs")
    measured_plateau = 1e4 * experiments.MEASURED_PLATEAU
    times = [*experiments.MEASURED_ARRIVALS, *experiments.PLATEAU_TIMES]
    axes.plot(record.times, 1e4 * record.velocities, label="solver")
    axes.plot(times, measured_plateau * np.array([0, 0.5, 1, 1]), "k.", label="measured")
    axes.set(title="Copper on copper, 308 m/s", xlim=(0.7, 2.2), **VELOCITY_LABELS)
    axes.legend(loc="lower right")


def plot_taylor_cylinder(axes: Axes, prestrain: float) -> None:
    run = experiments.simulate_taylor_cylinder(prestrain)
    length, foot_radius = experiments.measure_taylor_cylinder(run)
    title = f"Taylor cylinder, prestrain {prestrain:g}"
    print(f"{title}: length {length:.2f} cm, foot radius {foot_radius:.2f} cm")
    axes.pcolormesh(*run.cell_centers, run["density"][-1].T, cmap="Blues", vmin=0, vmax=14)
    measured = (experiments.MEASURED_TAYLOR_LENGTH, experiments.MEASURED_TAYLOR_FOOT_RADIUS)
    axes.plot([measured[0]] * 2, [0, 0.3935], "k", label="measured length")
    axes.plot(0, measured[1], "k.", clip_on=False, label="measured foot")
    axes.set(title=title, xlabel="z (cm)", ylabel="r (cm)", xlim=(0, 3), aspect="equal")
    axes.legend(loc="upper right")


def plot_experiments() -> Figure:
    """Plot the cases with crush, free surfaces and spall."""
    figure = Figure((10.6, 5.4), layout="constrained")
    top, bottom = figure.subplots(2, 3)
    plot_crush_piston(top[0], 0.0458)
    plot_crush_piston(top[1], 0.01)
    plot_spall(top[2])
    plot_copper_record(bottom[0])
    plot_taylor_cylinder(bottom[1], 0)
    plot_taylor_cylinder(bottom[2], experiments.HALF_HARD_PRESTRAIN)
    return figure


def plot_measured_shock_speeds(tables: list[Path]) -> Figure:
    """Plot simulated against measured shock speeds, over 0.3–4 km/s."""
    points = defaultdict(list)
    for table in tables:
        for row in csv.DictReader(table.read_text().splitlines()):
            if 0.3 <= float(row["up_km_s"]) <= 4:
                name = row["material"].rstrip("0123456789")
                points[name].append((float(row["up_km_s"]), float(row["us_km_s"])))
    figure = Figure((10.6, 2.5), layout="constrained")
    all_axes = figure.subplots(1, len(points), sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(all_axes, points.items()):
        up, us = np.transpose(sorted(rows))
        simulated = np.array([10 * cases.measure_shock_speed(name, speed / 10) for speed in up])
        print(f"{name}: {len(up)} shots, {np.sqrt(np.mean((simulated / us - 1) ** 2)):.1%} RMS")
        axes.plot(up, us, "k.", markersize=4, label="measured")
        axes.plot(up, simulated, label="solver")
        axes.set(title=name, xlabel="particle speed (km/s)")
    all_axes[0].set_ylabel("shock speed (km/s)")
    all_axes[0].legend(frameon=False)
    return figure


@plot_style
def main(*shots: Path, out: Path = Path("docs/images")) -> None:
    """Write verification.png and experiments.png, and with `shots` hugoniot.png.

    Args:
        shots: CSV tables of measurements, with the columns material, up_km_s and us_km_s.
        out: The directory for the images.
    """
    figure = Figure((10.6, 7.2), layout="constrained")
    all_axes = iter(figure.subplots(3, 4).flat)
    for title, (flyer, target, speed, porosity) in IMPACTS.items():
        shock = exact.solve_impact(MATERIALS[flyer], MATERIALS[target], speed, porosity)
        simulate_case = partial(cases.simulate_impact, flyer, target, speed, porosity)
        measure_plateau = partial(cases.measure_plateau, shock=shock)
        report_convergence(
            next(all_axes), title, simulate_case, measure_plateau, (shock.pressure, shock.density)
        )
    report_convergence(
        next(all_axes),
        "Sod",
        cases.simulate_sod,
        create_plateau_reader(0.72, 0.82),
        (0.30313, 0.26557),
    )
    report_convergence(
        next(all_axes),
        "Noh, cylindrical",
        cases.simulate_noh,
        create_plateau_reader(0.08, 0.18),
        (16 / 3, 16),
    )
    advected = partial(cases.simulate_advected_interface, 0.05, 0.1)
    state = (0.05, exact.solve_shock_at_pressure(MATERIALS["Al"], 0.05).density)
    report_convergence(
        next(all_axes),
        "Advected W–Al interface",
        advected,
        create_plateau_reader(0.56, 0.66),
        state,
    )
    for plot_case, axes in zip((plot_porous_hugoniot, plot_precursor, plot_sedov), all_axes):
        plot_case(axes)
    order = np.log2(
        cases.simulate_sound_wave(12).density_error / cases.simulate_sound_wave(24).density_error
    )
    print(f"Sound wave: order {order:.1f}")
    figure.axes[1].legend(frameon=False)
    (out / "verification.png").write_bytes(render_png(figure))
    (out / "experiments.png").write_bytes(render_png(plot_experiments()))
    if shots:
        (out / "hugoniot.png").write_bytes(render_png(plot_measured_shock_speeds(list(shots))))


if __name__ == "__main__":
    cyclopts.run(main)
