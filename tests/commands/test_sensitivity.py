import pytest
from pytest import approx

from mstm_tf.sensitivity import sensitivity


@pytest.fixture(scope="module")
def indices(tmp_path_factory, paired_directory):
    """The table and the output directory for another code's model, whose peak is 0.6 × speed."""
    out = tmp_path_factory.mktemp("sensitivity")
    table = sensitivity(paired_directory / "run", out=out, budget=32, units=["GPa"])
    return table.set_index("quantity"), out


def test_sensitivity_resolves_only_parameter(indices):
    row = indices[0].loc["transmitted_pressure"]
    assert (row.parameter, row.status, row.trend) == ("speed", "resolved", "increasing")
    assert [row.first_order, row.total, row.total_low] == approx([1] * 3, abs=0.02)


def test_sensitivity_gives_constant_quantity_no_effect(indices):
    row = indices[0].loc["areal_mass"]
    assert (row.status, row.total, row.total_high) == ("constant", 0, 0)


def test_sensitivity_writes_table_and_report(indices):
    header = "quantity,parameter,first_order,total,total_low,total_high,"
    assert (indices[1] / "indices.csv").read_text().startswith(header)
    assert "transmitted_pressure</b>: speed 1.00" in (indices[1] / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--fix=angle=1", "has no parameter angle; it has speed"),
        ("--fix=speed=9", "outside the trained range"),
        ("--fix=speed=1", "has no parameter that varied in training and is not fixed"),
        ("--budget=1", "--budget must be"),
    ],
)
def test_sensitivity_rejects_invalid_options(
    paired_directory, tmp_path, run_failing_command, option, cause
):
    (line,) = run_failing_command(
        "sensitivity", paired_directory / "run", "--out", tmp_path, option
    )
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_sensitivity_rejects_other_code_without_emulator(
    residual_run, tmp_path, run_failing_command
):
    (line,) = run_failing_command("sensitivity", residual_run, "--out", tmp_path)
    assert "has no emulator" in line
