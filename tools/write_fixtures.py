"""Write the small runs in tests/data/hydrocodes with each hydrocode's own writer.

Usage: python tools/write_fixtures.py {amrex,mfem,openfoam,pyro} OUTPUT_DIRECTORY

Each needs only NumPy and that code: `pyamrex` or `openfoam` from conda-forge, `mfem` or
`pyro-hydro` from PyPI. `mass.txt` holds each frame's mass, computed on the code's own mesh.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

OPENFOAM_FILES = {
    "system/controlDict": """startTime 0; endTime 0.3; deltaT 0.01; writeControl timeStep;
        writeInterval 10; writePrecision 9; stopAt endTime; startFrom startTime;""",
    "system/blockMeshDict": """
        vertices ((0 0 0) (2 0.3 0) (2 1 0) (0 1 0) (0 0 1) (2 0.3 1) (2 1 1) (0 1 1));
        blocks (hex (0 1 2 3 4 5 6 7) (8 4 1) simpleGrading (2 1 1));
        boundary (walls { type wall; faces ((0 4 7 3) (1 2 6 5) (0 1 5 4) (3 7 6 2)); });""",
    "system/fvSchemes": """ddtSchemes { default Euler; } gradSchemes { default Gauss linear; }
        divSchemes { default Gauss linear; } laplacianSchemes { default Gauss linear corrected; }
        snGradSchemes { default corrected; } interpolationSchemes { default linear;
        reconstruct(rho) vanLeer; reconstruct(U) vanLeerV; reconstruct(T) vanLeer; }""",
    "system/fvSolution": 'solvers { "(rho|rhoU|rhoE)" { solver diagonal; } }',
    "constant/turbulenceProperties": "simulationType laminar;",
    "constant/thermophysicalProperties": """thermoType { type hePsiThermo; mixture pureMixture;
        transport const; thermo hConst; equationOfState perfectGas; specie specie;
        energy sensibleInternalEnergy; } mixture { specie { molWeight 8314.47; }
        thermodynamics { Cp 3.5; Hf 0; } transport { mu 0; Pr 1; } }""",
}


def write_amrex() -> list[float]:
    """Write plotfiles with a refined patch that moves, and zeros in the cells that it covers."""
    import amrex.space2d as amr

    amr.initialize([])
    masses = []
    for step in range(3):
        fine_low = 4 + 4 * step
        level_boxes = [((0, 0), (15, 7)), ((fine_low, 4), (fine_low + 7, 11))]
        fabs = []
        geometries = []
        mass = 0.0
        for level, (low, high) in enumerate(level_boxes):
            scale = 2**level
            domain = amr.Box(amr.IntVect(0, 0), amr.IntVect(16 * scale - 1, 8 * scale - 1))
            geometries.append(amr.Geometry(domain, amr.RealBox([0, 0], [4, 1]), 0, [0, 0]))
            boxes = amr.BoxArray(amr.Box(amr.IntVect(*low), amr.IntVect(*high)))
            fabs.append(amr.MultiFab(boxes, amr.DistributionMapping(boxes), 1, 0))
            (values,) = fabs[-1].to_numpy()
            values[...] = np.random.default_rng([step, level]).uniform(1, 2, values.shape)
            if level == 0:
                values[fine_low // 2 : fine_low // 2 + 4, 2:6] = 0
            mass += values.sum() * 0.25 * 0.125 / scale**2
        amr.write_multi_level_plotfile(
            f"plt{10 * step:05d}", fabs, ["density"], geometries, 0.1 * step,
            amr.Vector_int([step, step]), [amr.IntVect(2, 2)],
        )  # fmt: skip
        masses.append(mass)
    return masses


def write_mfem() -> list[float]:
    """Write a density of order 2 on a curved mesh of order 2 that moves."""
    import mfem.ser as mfem

    class Density(mfem.PyCoefficient):
        def EvalValue(self, x: np.ndarray) -> float:
            return 2 + np.sin(3 * x[0]) * x[1]

    mesh = mfem.Mesh.MakeCartesian2D(4, 3, mfem.Element.QUADRILATERAL, True, 1.0, 1.0)
    mesh.SetCurvature(2, False, 2, mfem.Ordering.byNODES)
    space = mfem.FiniteElementSpace(mesh, elements := mfem.L2_FECollection(2, 2))
    density = mfem.GridFunction(space)
    collection = mfem.ParaViewDataCollection("shot", mesh)
    collection.SetLevelsOfDetail(elements.GetOrder())
    collection.SetHighOrderOutput(True)
    collection.RegisterField("density", density)
    masses = []
    for step in range(3):
        x, y = mesh.GetNodes().GetDataArray().reshape(2, -1)
        x += 0.1 * step * (1 - x) * np.cos(2 * y)
        density.ProjectCoefficient(Density())
        collection.SetCycle(step)
        collection.SetTime(0.1 * step)
        collection.Save()
        volumes = mfem.LinearForm(space)
        volumes.AddDomainIntegrator(
            mfem.DomainLFIntegrator(one := mfem.ConstantCoefficient(1), 4, 4)
        )
        volumes.Assemble()
        masses.append(one.constant * (volumes.GetDataArray() @ density.GetDataArray()))
    return masses


def write_openfoam() -> list[float]:
    """Run rhoCentralFoam in a closed box with a ramp. The gas has the density 1 at first."""
    for name, dimensions, value in (
        ("p", "1 -1 -2 0", "1"),
        ("T", "0 0 0 1", "1"),
        ("U", "0 1 -1 0", "(0.5 0 0)"),
    ):
        OPENFOAM_FILES[f"0/{name}"] = (
            f"dimensions [{dimensions} 0 0 0]; internalField uniform {value}; boundaryField {{ "
            f"walls {{ type {'slip' if name == 'U' else 'zeroGradient'}; }} "
            "defaultFaces { type empty; } }"
        )
    for name, text in OPENFOAM_FILES.items():
        path = Path(name)
        kind = {"0/U": "volVectorField", "0/p": "volScalarField", "0/T": "volScalarField"}
        header = f"version 2.0; format ascii; class {kind.get(name, 'dictionary')};"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"FoamFile\n{{ {header} object {path.name}; }}\n{text}\n")
    for program in ("blockMesh", "rhoCentralFoam"):
        subprocess.run([program], check=True)
    for directory in Path().glob("*/uniform"):
        shutil.rmtree(directory)
    return [2 - 0.3] * 3


def write_pyro() -> list[float]:
    """Write a radial flow on a spherical grid."""
    import h5py
    from pyro.mesh import boundary, patch

    grid = patch.SphericalPolar(6, 5, xmin=0.5, xmax=1.0, ymin=0.2, ymax=2.0)
    state = patch.CellCenterData2d(grid)
    for name in ("density", "x-momentum", "y-momentum"):
        state.register_var(name, boundary.BC())
    state.create()
    state.get_var("density")[:] = 1 + grid.x2d * grid.y2d
    state.get_var("x-momentum")[:] = 1
    with h5py.File("shell_0000.h5", "w") as file:
        file.attrs["time"] = 0.0
        state.write_data(file)
    return [(state.get_var("density").v() * grid.V.v()).sum()]


if __name__ == "__main__":
    writers = {
        "amrex": write_amrex,
        "mfem": write_mfem,
        "openfoam": write_openfoam,
        "pyro": write_pyro,
    }
    output_directory = Path(sys.argv[2], sys.argv[1])
    output_directory.mkdir(parents=True)
    os.chdir(output_directory)
    np.savetxt("mass.txt", writers[sys.argv[1]]())
