"""Pieces, ghost cells, indices and the other formats that VTK reads, from their own writers."""

import json
import os

import meshio
import numpy as np
import pytest
import pyvista
from pytest import approx
from vtkmodules import vtkCommonDataModel, vtkIOExodus, vtkIOHDF, vtkIOXML

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data.builder import build_dataset
from tests.data.layouts import RUN, create_image, create_partition, write_index
from tests.data.reading import assert_runs_equal, compute_mass, load_runs, read_notes
from tests.synthetic import FIELDS


def write_images(directory, has_time=True):
    for index in range(6):
        create_image(index, has_time=has_time).save(directory / f"s{index}.vti")


@pytest.mark.parametrize("index_format", [None, "pvti", "pvd", "vtm"])
@pytest.mark.parametrize("is_unstructured", [False, True])
def test_vtk_reader_merges_partitions_without_their_ghost_cells(
    tmp_path, index_format, is_unstructured
):
    suffix, kind = ("vtu", "PUnstructuredGrid") if is_unstructured else ("vti", "PImageData")
    for index in range(6):
        partitions = [create_partition(index, number) for number in range(2)]
        partitions = (
            [p.cast_to_unstructured_grid() for p in partitions] if is_unstructured else partitions
        )
        if index_format == "vtm":
            pyvista.MultiBlock(partitions).save(tmp_path / f"s{index}.vtm")
            continue
        for number, partition in enumerate(partitions):
            partition.save(tmp_path / f"s{index}_{number}.{suffix}")
        if index_format == "pvti":
            arrays = "".join(f'<PDataArray type="Float32" Name="{name}"/>' for name in FIELDS)
            sources = "".join(
                f'<Piece Extent="{x} 0 7 0 0" Source="s{index}_{n}.{suffix}"/>'
                for n, x in enumerate(["0 6", "4 11"])
            )
            (tmp_path / f"s{index}.p{suffix}").write_text(
                f'<VTKFile type="{kind}"><{kind} WholeExtent="0 11 0 7 0 0"><PCellData>{arrays}'
                '<PDataArray type="UInt8" Name="vtkGhostType"/></PCellData><PPoints><PDataArray '
                f'type="Float64" NumberOfComponents="3"/></PPoints>{sources}</{kind}></VTKFile>'
            )
    if index_format == "pvd":
        entries = [(RUN.times[i], n, f"s{i}_{n}.{suffix}") for n in range(2) for i in range(6)]
        write_index(tmp_path / "run.pvd", entries)
    (actual,) = load_runs(tmp_path)
    assert set(actual.fields) == set(FIELDS)
    assert_runs_equal(actual, RUN)


def test_vtk_reader_applies_the_direction_matrix(tmp_path):
    image = pyvista.ImageData(dimensions=(8, 12, 1), spacing=(0.2, 0.1, 1), origin=(0, 1.4, 0))
    image.direction_matrix = [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]
    centers = image.cell_centers().points
    image.cell_data.update({"x_center": centers[:, 0], "y_center": centers[:, 1]})
    image.save(tmp_path / "s.vti")
    (actual,) = load_runs(tmp_path)
    assert actual.frames[0] == approx(np.stack(np.meshgrid(*RUN.cell_centers, indexing="ij"), -1))


def test_vtk_reader_masks_points_outside_a_sampled_mesh(tmp_path):
    probe = pyvista.ImageData(dimensions=(14, 7, 1), spacing=(0.1, 0.2, 1), origin=(0.05, 0.1, 0))
    probe.sample(create_image(0)).save(tmp_path / "s.vti")
    (actual,) = load_runs(tmp_path)
    np.testing.assert_array_equal(actual["coverage"][0, :, 0], np.arange(14) < 11)
    np.testing.assert_array_equal(actual["density"][0, :11], RUN["density"][0])


@pytest.mark.parametrize("suffix", ["vtk", "vts", "vtu", "vtp", "vtkhdf"])
def test_vtk_reader_recovers_a_uniform_grid_from_a_mesh_format(tmp_path, suffix):
    for index in range(6):
        image = create_image(index, has_time=False)
        mesh = (
            image.cast_to_structured_grid()
            if suffix == "vts"
            else image.cast_to_unstructured_grid()
        )
        mesh = mesh.extract_surface(algorithm="dataset_surface") if suffix == "vtp" else mesh
        path = tmp_path / f"s_t{RUN.times[index]:.2f}.{suffix}"
        if suffix == "vtkhdf":
            vtkIOHDF.vtkHDFWriter(file_name=str(path), input_data=mesh).Write()
        else:
            mesh.save(path)
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_vtk_reader_takes_the_time_from_a_legacy_title(tmp_path):
    for index, time in enumerate(RUN.times):
        path = tmp_path / f"s{index}.vtk"
        create_image(index, has_time=False).save(path, binary=False)
        path.write_text(path.read_text().replace("vtk output", f"dump at time={time:e} cycle=4"))
    assert load_runs(tmp_path)[0].times == approx(RUN.times)


def test_xdmf_reader_reads_a_time_series(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mesh = create_image(0).to_quads()
    with meshio.xdmf.TimeSeriesWriter("run.xdmf") as writer:
        writer.write_points_cells(mesh.points, [("quad", mesh.cell_connectivity.reshape(-1, 4))])
        for index, time in enumerate(RUN.times):
            writer.write_data(time, cell_data={n: [RUN[n][index].ravel("F")] for n in FIELDS})
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_exodus_reader_reads_cell_data(tmp_path):
    mesh = create_image(0, has_time=False).to_quads()
    with pyvista.vtk_verbosity("off"):
        vtkIOExodus.vtkExodusIIWriter(file_name=str(tmp_path / "run.e"), input_data=mesh).Write()
    (tmp_path / "job.e").write_text("A batch job's log.")
    (actual,) = load_runs(tmp_path)
    np.testing.assert_array_equal(actual["density"], RUN["density"][:1])


def test_amr_reader_uses_the_finest_level(tmp_path):
    amr = vtkCommonDataModel.vtkOverlappingAMR()
    amr.Initialize([1, 1])
    amr.SetOrigin([0, 0, 0])
    amr.SetGridDescription(vtkCommonDataModel.vtkStructuredData.VTK_STRUCTURED_XY_PLANE)
    for level, (size, low, high) in enumerate([(1, 0, 3), (0.5, 2, 5)]):
        block = pyvista.ImageData(
            dimensions=(5, 5, 1), spacing=[size] * 3, origin=(low * size, low * size, 0)
        )
        block.cell_data["density"] = np.full(16, 1.0 + level)
        amr.SetSpacing(level, [size] * 3)
        amr.SetAMRBox(level, 0, vtkCommonDataModel.vtkAMRBox([low, low, 0], [high, high, -1]))
        amr.SetDataSet(level, 0, block)
    vtkIOXML.vtkXMLUniformGridAMRWriter(file_name=str(tmp_path / "s.vthb"), input_data=amr).Write()
    (actual,) = load_runs(tmp_path)
    np.testing.assert_array_equal(
        actual["density"][0], np.pad(np.full((4, 4), 2), 2, constant_values=1)
    )


def test_vtk_reader_conserves_mass_on_a_stretched_grid(tmp_path):
    nodes = [np.cumsum(1.3 ** np.arange(12)), np.sqrt(np.arange(8.0))]
    grid = pyvista.RectilinearGrid(*nodes, np.zeros(1))
    grid["density"] = RUN["density"][0].ravel("F")
    grid.save(tmp_path / "s.vtr")
    expected = np.einsum("xy,x,y", RUN["density"][0], *map(np.diff, nodes))
    assert compute_mass(*load_runs(tmp_path, size=(17, 5))) == approx(expected, rel=1e-6)


def test_series_file_gives_the_times(tmp_path):
    write_images(tmp_path, has_time=False)
    files = [{"name": f"s{index}.vti", "time": time} for index, time in enumerate(RUN.times)]
    (tmp_path / "s.vti.series").write_text(json.dumps({"files": files}))
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_directory_for_each_frame_is_one_run(tmp_path):
    for index in range(6):
        (tmp_path / f"shot/Cycle{index}").mkdir(parents=True)
        create_image(index).save(tmp_path / f"shot/Cycle{index}/data.vti")
    (actual,) = load_runs(tmp_path)
    assert actual.name == "shot"
    assert_runs_equal(actual, RUN)


def test_index_that_a_restart_overwrote_regains_the_earlier_frames(tmp_path):
    write_images(tmp_path)
    write_index(tmp_path / "run.pvd", [(RUN.times[i], 0, f"s{i}.vti") for i in range(3, 6)])
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_index_that_omits_untimed_frames_is_rejected(tmp_path):
    write_images(tmp_path, has_time=False)
    write_index(tmp_path / "run.pvd", [(RUN.times[i], 0, f"s{i}.vti") for i in range(3, 6)])
    with pytest.raises(InputError, match=r"run\.pvd: omits s0\.vti"):
        load_runs(tmp_path)


def test_index_with_rounded_times_keeps_every_frame(tmp_path):
    write_images(tmp_path, has_time=False)
    write_index(tmp_path / "run.pvd", [(f"{6e-7 * i:f}", 0, f"s{i}.vti") for i in range(6)])
    (actual,) = load_runs(tmp_path)
    assert_runs_equal(actual, RUN, has_times=False)
    assert actual.grid_spacing.dt == approx(6e-7, rel=0.15)


def test_tracer_files_are_left_out_and_named(tmp_path):
    write_images(tmp_path)
    pyvista.PolyData(np.eye(3)).save(tmp_path / "tracers0.vtp")
    assert read_notes(tmp_path) == "left out files without fields on a mesh: tracers*.vtp"


def test_validate_sources_rejects_a_modified_member_of_an_index(tmp_path):
    write_images(tmp_path)
    write_index(tmp_path / "run.pvd", [(RUN.times[i], 0, f"s{i}.vti") for i in range(6)])
    dataset = build_dataset([tmp_path / "run.pvd"], tmp_path / "data", ReadOptions(), min_runs=1)
    os.utime(tmp_path / "s3.vti", (0, 0))
    with pytest.raises(InputError, match=r"s3\.vti: has changed"):
        dataset.validate_sources()


@pytest.mark.parametrize("name", ["vtkGhostType", "vtkGhostLevels"])
def test_vtk_reader_removes_ghost_cells_with_floating_point_flags(tmp_path, name):
    image = create_image(0)
    image.cell_data[name] = np.tile(np.arange(11) == 10, 7).astype(np.float32)
    image.save(tmp_path / "s.vti")
    np.testing.assert_array_equal(load_runs(tmp_path)[0]["density"], RUN["density"][:1, :10])


def test_vtk_reader_renames_components_in_a_plane(tmp_path):
    image = pyvista.ImageData(dimensions=(3, 4, 5))
    image.cell_data.update({f"velocity_{axis}": np.full(24, i) for i, axis in enumerate("xyz")})
    image.save(tmp_path / "s.vti")
    (actual,) = load_runs(tmp_path, reading={"plane": {"x": 1}})
    assert [actual[f"velocity_{axis}"].max() for axis in "xyz"] == [1, 2, 0]


def test_xdmf_reader_reads_included_files_once(tmp_path):
    grid = (
        '<Xdmf Version="2.0"><Domain><Grid><Time Value="{0}"/>'
        '<Topology TopologyType="3DCoRectMesh" Dimensions="2 3 3"/>'
        '<Geometry GeometryType="ORIGIN_DXDYDZ"><DataItem Dimensions="3">0 0 0</DataItem>'
        '<DataItem Dimensions="3">1 1 1</DataItem></Geometry><Attribute Name="p" Center="Cell">'
        '<DataItem Dimensions="1 2 2">{0} 1 2 3</DataItem></Attribute></Grid></Domain></Xdmf>'
    )
    for index in range(3):
        (tmp_path / f"s{index}.xmf").write_text(grid.format(index))
    include = '<xi:include href="s{}.xmf" xpointer="xpointer(//Xdmf/Domain/Grid)"/>'
    (tmp_path / "all.xmf").write_text(
        '<Xdmf xmlns:xi="http://www.w3.org/2001/XInclude" Version="2.0"><Domain>'
        '<Grid GridType="Collection" CollectionType="Temporal">'
        f"{''.join(map(include.format, range(3)))}</Grid></Domain></Xdmf>"
    )
    (actual,) = load_runs(tmp_path)
    assert actual["p"][:, 0, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("is_binary", [False, True])
def test_vtk_reader_rejects_a_truncated_legacy_file(tmp_path, is_binary):
    path = tmp_path / "s.vtk"
    create_image(0).save(path, binary=is_binary)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"s\.vtk: cannot be read; truncated"):
        load_runs(tmp_path)


def test_index_with_a_part_for_each_field_keeps_every_field(tmp_path):
    for name in FIELDS:
        for index in range(6):
            image = create_image(index)
            image.clear_cell_data()
            image.cell_data[name] = RUN[name][index].ravel("F")
            image.save(tmp_path / f"{name}{index}.vti")
    entries = [(RUN.times[i], n, f"{FIELDS[n]}{i}.vti") for i, n in np.ndindex(6, len(FIELDS))]
    write_index(tmp_path / "run.pvd", entries)
    assert_runs_equal(*load_runs(tmp_path), RUN)


def test_vtk_reader_reads_a_legacy_file_without_a_final_newline(tmp_path):
    path = tmp_path / "s.vtk"
    create_image(0).save(path, binary=False)
    path.write_text(path.read_text().rstrip())
    assert load_runs(tmp_path)[0]["material"][0] == approx(RUN["material"][0], abs=1e-5)


def test_vtk_reader_rejects_conflicting_blocks_on_one_mesh(tmp_path):
    pyvista.MultiBlock([create_image(0), create_image(1)]).save(tmp_path / "s.vtm")
    with pytest.raises(InputError, match="one mesh have different values of density"):
        load_runs(tmp_path)


def test_vtk_reader_rejects_an_unknown_time_array(tmp_path):
    write_images(tmp_path)
    with pytest.raises(InputError, match="has no field data t_now"):
        load_runs(tmp_path, reading={"time": "t_now"})
