"""The `[materials]` tables of a problem file, whose constants may be formulas."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from mstm_tf.core.description import Settings
from mstm_tf.core.errors import InputError
from mstm_tf.hydro.formulas import Formula, evaluate_formula
from mstm_tf.hydro.materials import MATERIALS, Material


class StrengthDefinition(Settings, frozen=True):
    """The members of `Strength` that a problem file sets.

    Attributes:
        shear_modulus: G₀, in GPa.
        yield_stress: Y₀, in GPa.
        yield_limit: The largest yield stress after hardening, in GPa. One that is inherited from
            `base` is raised to `yield_stress`.
        hardening: The strain-hardening coefficient β.
        hardening_exponent: The strain-hardening exponent n.
        shear_per_pressure: dG/dp.
        shear_per_kelvin: dG/dT, in MPa/K.
        melting_point: The melting temperature at ambient density, in K.
    """

    shear_modulus: Formula | None = None
    yield_stress: Formula | None = None
    yield_limit: Formula | None = None
    hardening: Formula | None = None
    hardening_exponent: Formula | None = None
    shear_per_pressure: Formula | None = None
    shear_per_kelvin: Formula | None = None
    melting_point: Formula | None = None


class MaterialDefinition(Settings, frozen=True):
    """The members of `Material` that a problem file sets.

    Attributes:
        base: The built-in material that supplies the other members. Without it, the next five are
            required.
        density: ρ₀, in g/cm³.
        sound_speed: c₀ in Us = c₀ + s·up, in km/s.
        slope: s in that fit.
        gruneisen: The Grüneisen parameter Γ₀.
        heat_capacity: The specific heat, in J/kg/K.
        spall_strength: The largest tensile stress, in GPa. By default 0, also for a built-in
            material.
        strength: The strength constants; true keeps those of `base`, and false makes a fluid. A
            material with neither this key nor `base` is a fluid.
    """

    base: str | None = None
    density: Formula | None = None
    sound_speed: Formula | None = None
    slope: Formula | None = None
    gruneisen: Formula | None = None
    heat_capacity: Formula | None = None
    spall_strength: Formula | None = None
    strength: StrengthDefinition | bool | None = None

    def __post_init__(self) -> None:
        if self.base is not None and self.base not in MATERIALS:
            raise ValueError(f"unknown base {self.base!r}; known are {', '.join(MATERIALS)}")
        if self.strength is True and not (self.base and MATERIALS[self.base].strength):
            raise ValueError("strength = true needs a `base` that has strength constants")

    def build_material(self, name: str, design: Mapping[str, float]) -> Material:
        """Evaluate the constants for `design`.

        Raises:
            InputError: A constant is missing, or outside its limits. The message has `name`.
        """
        constants = msgspec.to_builtins(MATERIALS[self.base]) if self.base else {}
        constants |= _evaluate_constants(self, f"material {name}'s", design)
        if self.strength is False:
            constants["strength"] = None
        elif isinstance(self.strength, StrengthDefinition):
            overrides = _evaluate_constants(self.strength, f"material {name}'s", design)
            strength = constants.get("strength", {}) | overrides
            if "yield_limit" in strength and "yield_limit" not in overrides:
                # The base's limit on hardening must not cap the file's own yield stress.
                strength["yield_limit"] = max(strength["yield_limit"], strength["yield_stress"])
            constants["strength"] = strength
        try:
            return msgspec.convert(constants, Material)
        except msgspec.ValidationError as error:
            raise InputError(f"material {name}: {error}".replace("`$.", "`")) from error


def _evaluate_constants(
    definition: Settings, label: str, design: Mapping[str, float]
) -> dict[str, Any]:
    """Evaluate the numeric members that `definition` sets. `Material` validates their values."""
    return {
        key: evaluate_formula(formula, design, f"{label} {key}", -math.inf, math.inf)
        for key, formula in msgspec.structs.asdict(definition).items()
        if formula is not None and key not in ("base", "strength")
    }
