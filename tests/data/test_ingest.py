import os

import h5py
import msgspec
import numpy as np
import pytest
from pytest import approx

from mstm_tf.core.errors import InputError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.data import preprocessing
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.dataset import Dataset
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.framework import tf
from mstm_tf.ingest import ingest
from mstm_tf.reporting.dataset_summary import format_dataset_summary
from tests.synthetic import FIELDS, create_pulse, write_runs


def build_manifest(source, out, **options):
    return build_dataset([source], out, ReadOptions(), **options).manifest


def get_splits(manifest):
    return {run.name: run.split for run in manifest.runs}


def compute_expected_frames(run):
    return create_pulse(speed=run.parameters["speed"]).frames


def write_invalid_runs(directory):
    """Write a run for each kind of error, and return a part of each expected message."""
    run = create_pulse()
    runs_by_cause = {
        "NaN": run.with_frames(run.frames * np.nan),
        "infinity": run.with_frames(run.frames + np.inf),
        "missing material": run.with_frames(run.frames[..., :2], fields=FIELDS[:2]),
        "cell counts": create_pulse(cells=(7, 11)),
        "a gap": create_pulse(times=np.array([0, 1, 2, 3, 5, 6, 7, 8, 9.0])),
        "backward": create_pulse(times=np.array([0, 1, 2, 3, 1.5, 5, 6, 7, 8])),
        "too few frames": create_pulse(frames=3),
        "truncated": run,
    }
    for index, invalid_run in enumerate(runs_by_cause.values()):
        write_trajectory(invalid_run, directory / f"bad{index}.hdf5")
    os.truncate(directory / "bad7.hdf5", 3000)
    return list(runs_by_cause)


def test_ingest_splits_ten_runs_8_1_1(data):
    manifest = Dataset.find_in(data).manifest
    assert [len(manifest.get_runs(split)) for split in ("train", "valid", "test")] == [8, 1, 1]


def test_ingest_stores_each_frame_once(data):
    dataset = Dataset.find_in(data)
    for run in dataset.manifest.runs:
        np.testing.assert_array_equal(dataset.read_frames(run), compute_expected_frames(run))
    assert sum(1 for _ in tf.data.TFRecordDataset(list(map(str, data.glob("*.tfrecord"))))) == 90


def test_ingest_takes_ranges_from_the_training_runs(data):
    manifest = Dataset.find_in(data).manifest
    frames = np.stack(list(map(compute_expected_frames, manifest.get_runs("train"))))
    assert manifest.maximum == frames.max((0, 1, 2, 3)).tolist()


def test_ingest_writes_a_contact_sheet(data):
    assert (data / "contact_sheet.png").read_bytes().startswith(b"\x89PNG")


def test_build_dataset_is_independent_of_the_chunk_size(tmp_path, raw, data, monkeypatch):
    monkeypatch.setattr(preprocessing, "CHUNK_BYTES", 2000)
    actual = build_manifest(raw, tmp_path)
    expected = Dataset.find_in(data).manifest
    assert actual.identity == expected.identity
    assert actual.runs[0].statistics.change == approx(expected.runs[0].statistics.change)


def test_build_dataset_keeps_splits_when_runs_are_added(tmp_path):
    raw = write_runs(tmp_path / "raw", 3)
    before = get_splits(build_manifest(raw, tmp_path / "data"))
    assert len(set(before.values())) == 3
    after = get_splits(build_manifest(write_runs(raw, 9, first=3), tmp_path / "data"))
    assert before.items() < after.items()


def test_validate_sources_rejects_a_modified_file(tmp_path):
    raw = write_runs(tmp_path / "raw", 3)
    dataset = build_dataset([raw], tmp_path / "data", ReadOptions())
    write_trajectory(create_pulse(speed=7.0), raw / "run1.hdf5")
    with pytest.raises(InputError, match=r"run1\.hdf5: has changed"):
        dataset.validate_sources()


def test_build_dataset_replaces_the_shards_of_a_modified_file(tmp_path):
    raw = write_runs(tmp_path / "raw", 3)
    build_manifest(raw, tmp_path / "data")
    write_trajectory(create_pulse(speed=7.0), raw / "run1.hdf5")
    assert build_manifest(raw, tmp_path / "data").runs[1].parameters["speed"] == 7
    assert len(list(tmp_path.glob("data/*.tfrecord"))) == 1


def test_build_dataset_takes_splits_from_directories(tmp_path):
    for index, split in enumerate(["valid", "test", "train"]):
        write_runs(tmp_path / "raw" / split, 1, index)
    expected = {"run0": "valid", "run1": "test", "run2": "train"}
    assert get_splits(build_manifest(tmp_path / "raw", tmp_path / "data")) == expected


def test_build_dataset_matches_fields_by_name(tmp_path):
    raw = write_runs(tmp_path / "raw", 3)
    run = create_pulse()
    write_trajectory(run.with_frames(run.frames[..., ::-1], fields=FIELDS[::-1]), raw / "z.hdf5")
    dataset = build_dataset([raw], tmp_path / "data", ReadOptions())
    np.testing.assert_array_equal(dataset.read_frames(dataset.manifest.runs[-1]), run.frames)


def test_ingest_reports_all_invalid_runs_and_writes_nothing(tmp_path, run_failing_command):
    raw = write_runs(tmp_path / "raw", 12)
    causes = write_invalid_runs(raw)
    lines = run_failing_command("ingest", raw, "--out", tmp_path / "data")
    assert len(lines) == len(causes) and not (tmp_path / "data").exists()
    for index, cause in enumerate(causes):
        assert any(f"bad{index}.hdf5" in line and cause in line for line in lines)


def test_ingest_with_skip_bad_keeps_the_valid_runs(tmp_path):
    raw = write_runs(tmp_path / "raw", 12)
    write_invalid_runs(raw)
    assert (
        len(Dataset.find_in(ingest(raw, out=tmp_path / "data", skip_bad=True)).manifest.runs) == 12
    )


def test_ingest_failure_keeps_the_previous_dataset(tmp_path, run_failing_command):
    raw = write_runs(tmp_path / "raw", 3)
    out = tmp_path / "data"
    build_manifest(raw, out)
    expected = {path.name: path.read_bytes() for path in out.iterdir()}
    with h5py.File(raw / "run2.hdf5", "r+") as file:
        file["t0_fields/density"][0, 4] = np.nan
    run_failing_command("ingest", raw, "--out", out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == expected


def test_ingest_rejects_too_few_runs(tmp_path, run_failing_command):
    raw = write_runs(tmp_path / "raw", 2)
    (line,) = run_failing_command("ingest", raw, "--out", tmp_path / "data")
    assert "too few runs (2)" in line


def write_density_arrays(directory):
    for index in range(3):
        np.savez(directory / f"{index}.npz", rho=create_pulse(speed=index)["density"])


def test_summary_lists_the_missing_description_keys(tmp_path):
    write_density_arrays(tmp_path)
    manifest = build_dataset([tmp_path], tmp_path / "data", ReadOptions(axes="TXY")).manifest
    expected = "mass conservation: [roles] density, geometry, [boundaries]"
    assert expected in format_dataset_summary(manifest)


def test_ingest_applies_the_describe_file(tmp_path, capsys):
    write_density_arrays(tmp_path)
    (tmp_path / "data.toml").write_text('geometry = "planar"\n[roles]\ndensity = "rho"')
    ingest(tmp_path, out=tmp_path / "data", axes="TXY", describe=tmp_path / "data.toml")
    assert "mass conservation: [boundaries]" in capsys.readouterr().out


def test_build_dataset_excludes_rollouts(tmp_path):
    raw = write_runs(tmp_path / "raw", 3)
    write_trajectory(create_pulse(), raw / "predicted.hdf5", seed_frame_count=5)
    assert sorted(get_splits(build_manifest(raw, tmp_path / "data"))) == ["run0", "run1", "run2"]


@pytest.mark.parametrize("table_name", [None, "designs.csv"])
def test_read_manifest_infers_a_design_table_that_is_not_recorded(tmp_path, table_name):
    raw = write_runs(tmp_path / "raw", 3)
    (raw / "designs.csv").write_text("name,angle\nrun0,1\nrun1,2\nrun2,3")
    expected = build_manifest(raw, tmp_path / "data", designs=table_name and raw / table_name)
    stored = msgspec.structs.replace(expected, design_table=msgspec.UNSET)
    (tmp_path / "data/manifest.json").write_bytes(msgspec.json.encode(stored))
    assert expected.design_table == (table_name and str(raw / table_name))
    assert Dataset.find_in(tmp_path / "data").manifest == expected
