"""The verification problems, each with its exact solution. Tests and tools share them."""

from dataclasses import dataclass

import numpy as np

from mstm_tf.hydro.materials import MATERIALS, Material, create_ideal_gas
from mstm_tf.hydro.physics import Physics
from mstm_tf.hydro.solver import Solver
from mstm_tf.hydro.verification import exact

IMPACT_TIME = 0.3
_FLUID = Physics()
_GAS = Physics(is_gas=True)


@dataclass(frozen=True)
class Profile:
    """Fields of shape (cell,) along `position`, with the exact density there."""

    position: np.ndarray
    fields: dict[str, np.ndarray]
    exact_density: np.ndarray

    @property
    def density_error(self) -> float:
        """The L1 error of density, relative to its mean."""
        return float(
            np.abs(self.fields["density"] - self.exact_density).mean() / self.exact_density.mean()
        )

    def compute_mean(self, name: str, low: float, high: float) -> float:
        """Compute the mean of a field between two positions."""
        return float(self.fields[name][(low < self.position) & (self.position < high)].mean())


def _compute_cell_centers(cell_count: int, length: float = 1.0) -> np.ndarray:
    return (np.arange(cell_count) + 0.5) * length / cell_count


def _simulate_tube(
    materials: list[Material],
    densities: np.ndarray,
    speed: np.ndarray,
    time: float,
    energy: np.ndarray | float = 0.0,
    physics: Physics = _FLUID,
) -> dict[str, np.ndarray]:
    """Solve a flow along x on a unit length; `densities` is (material, cell)."""
    cell_count = len(speed)
    solver = Solver(
        materials,
        densities[..., None],
        np.stack([speed, 0 * speed])[..., None],
        (1 / cell_count, 1.0),
        physics,
        energy=np.reshape(energy, (-1, 1)),
    )
    solver.advance_to(time)
    return {name: values[..., 0] for name, values in solver.compute_fields().items()}


def simulate_impact(
    flyer: str, target: str, speed: float, porosity: float = 0.0, cell_count: int = 400
) -> Profile:
    """Simulate a plate impact at x = 0.5 cm. The profile omits the flyer's rear half."""
    x = _compute_cell_centers(cell_count)
    flyer_material = MATERIALS[flyer]
    target_material = MATERIALS[target]
    initial_density = target_material.density * (1 - porosity)
    densities = np.stack([flyer_material.density * (x < 0.5), initial_density * (x > 0.5)])
    fields = _simulate_tube(
        [flyer_material, target_material], densities, speed * (x < 0.5), IMPACT_TIME
    )
    target_shock = exact.solve_impact(flyer_material, target_material, speed, porosity)
    flyer_shock = exact.solve_hugoniot(flyer_material, speed - target_shock.particle_speed)
    wave_speeds = [
        speed - flyer_shock.shock_speed,
        target_shock.particle_speed,
        target_shock.shock_speed,
    ]
    state_densities = np.array(
        [flyer_material.density, flyer_shock.density, target_shock.density, initial_density]
    )
    density = state_densities[np.searchsorted(wave_speeds, (x - 0.5) / IMPACT_TIME)]
    is_included = x > 0.25
    return Profile(
        x[is_included],
        {name: values[..., is_included] for name, values in fields.items()},
        density[is_included],
    )


def measure_plateau(profile: Profile, shock: exact.Shock) -> tuple[float, float]:
    """Return the pressure and density midway between an impact's interface and its `shock`."""
    back, front = 0.5 + IMPACT_TIME * np.array([shock.particle_speed, shock.shock_speed])
    low, high = back + (front - back) * np.array([0.35, 0.65])
    return profile.compute_mean("pressure", low, high), profile.compute_mean("density", low, high)


def simulate_piston(
    name: str,
    speed: float,
    time: float,
    porosity: float = 0.0,
    has_strength: bool = False,
    cell_count: int = 400,
) -> Profile:
    """Simulate material that strikes the wall at x = 0: a piston, in the material's frame."""
    x = _compute_cell_centers(cell_count)
    material = MATERIALS[name]
    initial_density = material.density * (1 - porosity)
    fields = _simulate_tube(
        [material],
        np.full((1, cell_count), initial_density),
        np.full(cell_count, -speed),
        time,
        physics=Physics(has_strength),
    )
    shock = exact.solve_hugoniot(material, speed, porosity)
    return Profile(
        x, fields, np.where(x < (shock.shock_speed - speed) * time, shock.density, initial_density)
    )


def measure_porous_state(
    name: str, speed: float, porosity: float
) -> tuple[tuple[float, float], exact.Shock]:
    """Return the pressure and density behind a piston's compaction wave, and the exact shock."""
    shock = exact.solve_hugoniot(MATERIALS[name], speed, porosity)
    profile = simulate_piston(name, speed, 0.6 / shock.shock_speed, porosity, cell_count=1600)
    low, high = 0.6 * (1 - speed / shock.shock_speed) * np.array([0.4, 0.7])
    return (
        profile.compute_mean("pressure", low, high),
        profile.compute_mean("density", low, high),
    ), shock


def measure_shock_speed(name: str, particle_speed: float, has_strength: bool = True) -> float:
    """Return the simulated shock speed in cm/µs, from the front's midpoint at two times."""
    positions = []
    times = np.array([0.3, 0.7])
    for time in times:
        profile = simulate_piston(name, particle_speed, time, has_strength=has_strength)
        velocity_ratio = -profile.fields["velocity_x"] / particle_speed
        i = int(np.argmax(velocity_ratio > 0.5))
        positions.append(
            np.interp(0.5, velocity_ratio[i - 1 : i + 1], profile.position[i - 1 : i + 1])
        )
    return float(np.diff(positions)[0] / np.diff(times)[0] + particle_speed)


def simulate_sod(cell_count: int = 400) -> Profile:
    """Simulate Sod's shock tube at t = 0.2."""
    x = _compute_cell_centers(cell_count)
    density = np.where(x < 0.5, 1, 0.125)
    energy = np.where(x < 0.5, 2.5, 2.0)
    fields = _simulate_tube(
        [create_ideal_gas(1.4)], density[None], 0 * x, 0.2, energy, physics=_GAS
    )
    return Profile(x, fields, exact.compute_sod_density((x - 0.5) / 0.2))


def simulate_sound_wave(cell_count: int = 100) -> Profile:
    """Simulate one period of a weak standing wave, which shows the scheme's order of accuracy."""
    x = _compute_cell_centers(cell_count)
    density = 1 + 1e-3 * np.cos(2 * np.pi * x)
    fields = _simulate_tube(
        [create_ideal_gas(1.4)], density[None], 0 * x, 1.0, density**0.4 / 0.56, physics=_GAS
    )
    return Profile(x, fields, density)


def simulate_noh(cell_count: int = 800) -> Profile:
    """Simulate Noh's cylindrical implosion to t = 0.6. The profile omits the outer wall's wave."""
    r = _compute_cell_centers(cell_count)
    velocity = np.stack([np.zeros((2, cell_count)), -np.ones((2, cell_count))])
    solver = Solver(
        [create_ideal_gas(5 / 3)],
        np.ones((1, 2, cell_count)),
        velocity,
        (1.0, 1 / cell_count),
        physics=_GAS,
        is_axisymmetric=True,
    )
    solver.advance_to(0.6)
    is_included = r < 0.35
    fields = {name: values[..., 0, is_included] for name, values in solver.compute_fields().items()}
    return Profile(r[is_included], fields, exact.compute_noh_density(r[is_included], 0.6))


def simulate_sedov(cell_count: int = 120) -> tuple[np.ndarray, np.ndarray]:
    """Simulate Sedov's spherical blast on the r–z grid, whose shock is at radius 1 at t = 1.

    Returns:
        The cell centers, shape (cell,), and the density over a quarter plane, shape (cell, cell).
    """
    x = _compute_cell_centers(cell_count, 1.2)
    cell_size = 1.2 / cell_count
    source = np.hypot(*np.meshgrid(x, x)) < 3 * cell_size
    volume = 2 * (source * 2 * np.pi * x * cell_size**2).sum()
    solver = Solver(
        [create_ideal_gas(1.4)],
        np.ones((1, cell_count, cell_count)),
        np.zeros((2, cell_count, cell_count)),
        (cell_size, cell_size),
        energy=source * 0.851072 / volume,
        physics=_GAS,
        is_axisymmetric=True,
    )
    solver.advance_to(1.0)
    return x, solver.compute_fields()["density"]


def simulate_advected_interface(
    pressure: float = 0.05, speed: float = 0.1, cell_count: int = 800
) -> Profile:
    """Simulate a W–Al interface at uniform pressure and speed, away from the walls' waves."""
    x = _compute_cell_centers(cell_count)
    time = 0.4
    materials = [MATERIALS["W"], MATERIALS["Al"]]
    shocks = [exact.solve_shock_at_pressure(material, pressure) for material in materials]
    densities = np.stack([shocks[0].density * (x < 0.5), shocks[1].density * (x > 0.5)])
    energy = np.where(x < 0.5, *(shock.particle_speed**2 / 2 for shock in shocks))
    fields = _simulate_tube(materials, densities, speed + 0 * x, time, energy)
    density = np.where(x < 0.5 + speed * time, *(shock.density for shock in shocks))
    is_included = (x > 0.3) & (x < 0.7)
    return Profile(
        x[is_included],
        {name: values[..., is_included] for name, values in fields.items()},
        density[is_included],
    )
