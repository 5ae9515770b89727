"""Campaigns with the user's hydrocode, through `--ask` and `--command`."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from mstm_tf import read_runs
from mstm_tf.campaign import campaign
from mstm_tf.core.description import Description
from mstm_tf.core.errors import InputError, SimulationError
from mstm_tf.core.read_options import ReadOptions
from mstm_tf.core.trajectory import Trajectory
from mstm_tf.data.builder import build_dataset
from mstm_tf.data.writers.well import write_trajectory
from mstm_tf.options import build_read_options
from mstm_tf.search.journal import Journal
from tests.campaigns import (
    PROBLEM,
    answer_request,
    compute_peak,
    read_rows,
    run_campaign,
    write_output,
)

ROOT = Path(__file__).parents[2]
COMMAND = "sh code.sh {name} {parameters}"
PULSE = [0, 1, 1, 1, 0]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, skip_campaign_page):
    monkeypatch.chdir(tmp_path)


def write_code(script):
    """Write the script of `COMMAND`, which runs `script` and then copies a run into place."""
    write_output(Path("stored.npz"), 0, 0)
    Path("code.sh").write_text(f'echo "$@"\n{script}\ncp ../../../stored.npz .\n')


def write_starting_runs():
    lines = ["run,a,b (mm)"]
    for name, (a, b) in {"near": (0.5, 1), "far": (0, 0), "outside": (0.3, 2.1)}.items():
        write_output(Path(f"mine/{name}.npz"), a, b)
        lines.append(f"{name},{a},{10 * b}")
    Path("table.csv").write_text("\n".join(lines))
    return {"start": "mine", "designs": "table.csv"}


def request_runs(count=1):
    """Return the path, without an extension, for each of `count` requested runs."""
    run_campaign(runs=count, ask=count)
    Path("out/hydrocode").mkdir()
    return [Path("out/hydrocode", row["name"]) for row in read_rows("out/next.csv")]


def write_history(path, history):
    np.savez(path, pressure=np.array(history, float)[:, None, None] * np.ones((4, 4)))


def write_history_in_unit(path, history, unit):
    frames = np.float32(history)[:, None, None, None] * np.ones((4, 4, 1), np.float32)
    run = Trajectory(
        name=path.name,
        fields=("pressure",),
        times=np.arange(len(frames), dtype=float),
        frames=frames,
        description=Description(units={"pressure": unit}),
    )
    write_trajectory(run, path.with_suffix(".h5"))


def test_ask_writes_same_table_until_runs_arrive():
    run_campaign(runs=8, ask=3)
    expected = read_rows("out/next.csv")
    run_campaign(runs=8, ask=3)
    assert read_rows("out/next.csv") == expected
    assert [list(row) for row in expected] == [["name", "a", "b", "reason"]] * 3


def test_ask_finds_optimum_and_stops_at_budget():
    for _ in range(4):
        run_campaign(runs=18, ask=5)
        answer_request()
    rows = run_campaign(runs=18, ask=5)
    assert (len(rows), read_rows("out/next.csv")) == (18, [])
    assert rows[0]["transmitted_pressure_solver"] == approx(1, abs=0.01)
    assert rows[0]["transmitted_pressure_solver"] == approx(
        compute_peak(rows[0]["a"], rows[0]["b"])
    )


def test_ask_records_failure_and_keeps_waiting_for_other_runs():
    run_campaign(runs=8, ask=2)
    failed, waiting = read_rows("out/next.csv")
    Path("out/hydrocode", waiting["name"]).mkdir(parents=True)
    Path("out/hydrocode", f"{failed['name']}.failed").touch()
    (row,) = run_campaign(runs=8, ask=2)
    assert (row["name"], row["feasible"]) == (failed["name"], False)
    assert read_rows("out/next.csv")[0] == waiting


def test_ask_measures_run_again_after_it_has_grown():
    (path,) = request_runs()
    write_history(path, PULSE)
    run_campaign(runs=1, ask=1)
    write_history(path, [*PULSE, 5, 5, 5, 0])
    assert run_campaign(runs=1, ask=1)[0]["transmitted_pressure_solver"] == approx(5)
    assert len(read_runs("out/runs")[0].times) == 9


def test_ask_trains_new_model_after_run_has_grown(monkeypatch):
    monkeypatch.setattr("mstm_tf.fit.fit", lambda _, out, **options: out.mkdir())
    paths = request_runs(3)
    answer_request()
    for pulse_count in (1, 2, 3):
        write_history(paths[0], PULSE * pulse_count)
        run_campaign(runs=3, ask=3, train_minutes=1)
    assert {path.name for path in Path("out").glob("model*")} == {"model", "model-3", "model-3-2"}


def test_campaign_trains_on_coarsest_grid_of_its_runs(monkeypatch):
    def ingest_runs(data, size, **_):
        datasets.append(build_dataset([Path(data)], Path("data"), ReadOptions(size=size)))

    datasets = []
    monkeypatch.setattr("mstm_tf.fit.fit", ingest_runs)
    run_campaign(runs=3, ask=3)
    for row, shape in zip(read_rows("out/next.csv"), [(4, 7), (6, 5), (5, 6)], strict=True):
        path = Path("out/hydrocode", f"{row['name']}.npz")
        path.parent.mkdir(exist_ok=True)
        np.savez(path, pressure=np.array([0, 1, 1, 1, 0.5, 0.2])[:, None, None] * np.ones(shape))
    run_campaign(runs=3, ask=3, train_minutes=1)
    assert [dataset.manifest.grid_shape for dataset in datasets] == [(4, 5)]


def test_ask_keeps_run_whose_output_was_deleted():
    (path,) = request_runs()
    write_history(path, PULSE)
    expected = run_campaign(runs=1, ask=1, start=".")
    shutil.rmtree("out/hydrocode")
    assert run_campaign(runs=1, ask=1, start=".") == expected
    assert len(read_runs("out/runs")) == 1


def test_ask_accepts_run_that_replaces_failure():
    (path,) = request_runs()
    path.with_suffix(".failed").touch()
    write_history(path, PULSE)
    assert not run_campaign(runs=1, ask=1)[0]["feasible"]
    path.with_suffix(".failed").unlink()
    assert run_campaign(runs=1, ask=1)[0]["feasible"]


def test_ask_accepts_run_with_extended_name():
    (path,) = request_runs()
    write_history(f"{path}.final.npz", PULSE)
    assert len(run_campaign(runs=1, ask=1)) == 1


def test_ask_reports_files_of_no_requested_run(capsys):
    request_runs()
    write_history("out/hydrocode/renamed", PULSE)
    run_campaign(runs=1, ask=1)
    assert re.search(r"Ignored 1 file .*renamed\.npz", capsys.readouterr().out)


def test_ask_records_valid_run_despite_unreadable_run():
    unreadable, valid = request_runs(2)
    unreadable.with_suffix(".npz").write_text("truncated")
    write_history(valid, PULSE)
    with pytest.raises(InputError, match=f"create {unreadable.name}.failed"):
        run_campaign(runs=2, ask=2)
    assert [row["name"] for row in read_rows("out/next.csv")] == [unreadable.name]


def test_campaign_converts_runs_to_units_of_first_run():
    first, second = request_runs(2)
    write_history_in_unit(first, PULSE, "Mbar")
    run_campaign(runs=2, ask=2)
    write_history_in_unit(second, np.multiply(PULSE, 50), "GPa")
    rows = run_campaign(runs=2, ask=2)
    assert [row["transmitted_pressure_solver"] for row in rows] == approx([0.5, 1])
    assert [run["pressure"].max() for run in read_runs("out/runs")] == approx([1, 0.5])


def test_campaign_rejects_run_without_unit_of_earlier_runs():
    first, second = request_runs(2)
    write_history_in_unit(first, PULSE, "Mbar")
    write_history(second, PULSE)
    with pytest.raises(InputError, match=r"states a unit for pressure \(Mbar\)"):
        run_campaign(runs=2, ask=2)


def test_coarse_runs_do_not_set_units_of_fine_runs(monkeypatch):
    monkeypatch.setattr("mstm_tf.search.planner._MIN_INITIAL_COARSE_RUNS", 1)
    write_history_in_unit(Path("coarse"), np.multiply(PULSE, 100), "GPa")
    write_history_in_unit(Path("fine"), PULSE, "Mbar")
    command = """sh -c 'cp ../../../{}.h5 .' {{parameters}}"""
    (row,) = run_campaign(
        runs=1,
        fix={"b": 1},
        where="transmitted_pressure<=2",
        command=command.format("fine"),
        coarse_command=command.format("coarse"),
    )
    assert row["transmitted_pressure_solver"] == approx(1)
    assert row["feasible"]


def test_campaign_applies_reading_table():
    Path("problem.toml").write_text(f"{PROBLEM}[reading]\ndt = 0.5\n")
    (path,) = request_runs()
    write_history(path, PULSE)
    assert run_campaign(runs=1, ask=1)[0]["arrival_time_solver"] == approx(0.1 * 0.5)


def test_ask_reads_starting_runs_and_answers_from_one_directory():
    options = write_starting_runs()
    run_campaign(runs=1, ask=1, **options)
    answer_request("mine")
    rows = {row["name"]: row for row in run_campaign(runs=1, ask=1, **options)}
    assert len(rows) == len(read_runs("out/runs")) == 4
    assert rows["near"]["b"] == approx(1)


def test_campaign_does_not_report_starting_run_outside_ranges_as_feasible():
    rows = run_campaign(runs=1, ask=1, **write_starting_runs())
    assert [(row["name"], row["note"]) for row in rows[1:]] == [
        ("far", ""),
        ("outside", "violates b<=2"),
    ]


def test_campaign_reads_starting_runs_inside_output_directory():
    assert len(run_campaign(runs=1, ask=1, out=".", **write_starting_runs())) == 3


def test_campaign_asks_for_parameters_of_starting_runs():
    write_starting_runs()
    with pytest.raises(InputError, match=r"far.npz: has no value for a; give --designs"):
        run_campaign(runs=1, ask=1, start="mine")


def test_command_writes_to_its_own_copy_of_file_argument():
    write_code('echo output >> "$4"')
    Path("files").mkdir()
    Path("files/state.dat").write_text("input\n")
    (row,) = run_campaign(runs=1, command=f"{COMMAND} files/state.dat")
    assert Path("files/state.dat").read_text() == "input\n"
    assert Path("out/hydrocode", row["name"], "files/state.dat").read_text() == "input\noutput\n"


def test_command_continues_after_failure_timeout_and_missing_output():
    write_code("case $1 in run_001*) exit 0;; run_002*) exit 3;; run_003*) sleep 60;; esac")
    rows = sorted(run_campaign(runs=4, command=COMMAND, timeout=1), key=lambda row: row["name"])
    causes = ["holds no simulation files", "exit status 3", "timed out after 1 s"]
    assert all(cause in row["note"] for cause, row in zip(causes, rows))
    assert rows[3]["transmitted_pressure_solver"] == approx(compute_peak(0, 0))
    log = Path(rows[1]["note"].split("; see ")[1]).read_text()
    assert log == "{name} a={a} b={b}\n".format(**rows[1])


@pytest.mark.parametrize("has_starting_runs", [False, True])
def test_command_is_retried_if_every_run_failed(has_starting_runs):
    options = write_starting_runs() if has_starting_runs else {}
    write_code("exit 1")
    with pytest.raises(SimulationError, match=r"every run failed.*exit status 1"):
        run_campaign(runs=1, command=COMMAND, **options)
    assert "exit status 1" in read_rows("out/designs.csv")[-1]["note"]
    write_code("")
    rows = run_campaign(runs=1, command=COMMAND, **options)
    assert [row["feasible"] for row in rows if row["name"].startswith("run_")] == [True]


def test_command_is_retried_if_it_wrote_nothing():
    write_code("exit 0")
    with pytest.raises(InputError, match="holds no simulation files"):
        run_campaign(runs=1, command=COMMAND)
    write_code("")
    assert run_campaign(runs=1, command=COMMAND)[0]["feasible"]


def test_command_continues_after_unreadable_first_run_is_marked_failed():
    options = write_starting_runs() | {"runs": 2, "batch": 1, "command": COMMAND}
    write_code("case $1 in run_001*) echo text > run.npz; exit 0;; esac")
    with pytest.raises(InputError, match=r"create run_001_\w+\.failed"):
        run_campaign(**options)
    (log_path,) = Path("out/hydrocode").glob("*.log")
    log_path.with_suffix(".failed").touch()
    assert len(run_campaign(**options)) == 5


def test_command_fails_run_that_lacks_quantity():
    np.savez("other.npz", density=np.ones((3, 4, 4)))
    write_code("case $1 in run_001*) cp ../../../other.npz .; exit 0;; esac")
    assert "has no quantity" in run_campaign(runs=2, command=COMMAND)[1]["note"]


def test_command_does_not_repeat_failure_after_kill_in_first_batch():
    write_code("case $1 in run_001*) exit 3;; esac")
    run_campaign(runs=2, command=COMMAND)
    journal = Journal.read_from(Path("out"))
    journal.fine[1].clear_outcome()
    journal.write_to(Path("out"))
    run_campaign(runs=2, command=COMMAND)
    assert [p.read_text().count("\n") for p in Path("out/hydrocode").glob("*.log")] == [1, 1]


def test_command_is_not_repeated_after_layout_is_corrected():
    write_code("")
    Path("problem.toml").write_text(PROBLEM.replace('axes = "TXY"', 'axes = "NTCXY"'))
    with pytest.raises(InputError, match=r"stored\.npz"):
        run_campaign(runs=1, command=COMMAND)
    Path("problem.toml").write_text(PROBLEM)
    (row,) = run_campaign(runs=1, command=COMMAND)
    assert len(Path(f"out/hydrocode/{row['name']}.log").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[layout]", "[layuot]", "unknown field `layuot`"),
        ("[layout]", "[layout]\nevery = 0", r"\[layout\] every must be above 0"),
        ("a = {", "reason = {", "'reason' cannot name a design parameter"),
        ("a = {", "length = {", "'length' names a field or a coordinate"),
        ("a = {", "impulse = {", "impulse is a quantity and a parameter"),
        (
            "[ranges]",
            "[ranges]" + "".join(f"\np{i} = {{low=0, high=1}}" for i in range(49)),
            "1 to 50",
        ),
    ],
    ids=["key", "layout", "reserved", "coordinate", "quantity", "size"],
)
def test_campaign_rejects_invalid_hydrocode_file(old, new, cause):
    Path("problem.toml").write_text(PROBLEM.replace(old, new))
    with pytest.raises(InputError, match=f"problem.toml: .*{cause}"):
        run_campaign(runs=1, ask=1)


def test_describe_takes_campaign_file_under_options():
    Path("problem.toml").write_text(PROBLEM.replace("[layout]", "[layout]\nevery = 2"))
    options = build_read_options(describe="problem.toml", every=1)
    assert (options.axes, options.every, options.description.units) == ("TXY", 1, {"b": "cm"})


def test_campaign_runs_pyro_example_of_manual(tmp_path, monkeypatch):
    manual = (ROOT / "docs/tutorial.md").read_text("utf-8")
    assert (ROOT / "pipelines/pyro_blast.toml").read_text() in manual
    (arguments,) = re.findall(r"--command 'python (.*)'", manual)
    monkeypatch.chdir(ROOT / "pipelines")
    # On so small a grid, interpreting pyro's kernels is faster than compiling them.
    command = (
        f"env NUMBA_DISABLE_JIT=1 {shlex.quote(sys.executable)} {arguments} --cells 8 --frames 3"
    )
    (row,) = campaign(
        "pyro_blast.toml",
        minimize="transmitted_pressure",
        runs=1,
        out=tmp_path,
        command=command,
    )
    (table,) = tmp_path.glob("hydrocode/*/gauges/*.csv")
    assert row["transmitted_pressure_solver"] == approx(
        np.loadtxt(table, delimiter=",", skiprows=1)[:, 1].max()
    )
    assert row["areal_mass_solver"] == approx(1 + (row["layer_density"] - 1) * row["layer_width"])
