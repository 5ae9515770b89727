from datetime import datetime

import openpyxl
import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.data.tables.designs import read_design_rows, read_design_table

CLEAN = "run,speed,angle\nrun1,0.25,10\nrun2,1.5,-2e-3\n"
DESIGNS = {"run1": {"speed": 0.25, "angle": 10}, "run2": {"speed": 1.5, "angle": -0.002}}


def read_designs(*arguments):
    return read_design_table(*arguments).designs


@pytest.fixture
def write_table(tmp_path):
    def write_text(text, encoding="utf-8"):
        (tmp_path / "designs.csv").write_bytes(text.encode(encoding))
        return tmp_path / "designs.csv"

    return write_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        ("Run;Speed;ANGLE\r\n;;\r\nRUN1;0,25;10\r\n\r\nRun2;1,5;-2E-03\r\n", "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("angle\n", "angle\n-,km/s,°\n"), "utf-8"),
        (CLEAN.replace("angle\n", "angle\n,[km/s],1\n"), "utf-8"),
        ('Shots\n\nspeed, run, angle, note\n"0,25",run1.hdf5,10,é\n"1,5",run2,-2e-3,\n', "cp1252"),
        (
            "run,speed,angle,day\nlabel,km/s,deg,d/m/y\nrun1,0.25,10,-\nrun2,１．５,-2e-3,-\n",
            "utf-8",
        ),
        (CLEAN.replace("angle\n", "angle\n,-,-\n"), "utf-8"),
        ("Lattice shots,second series,draft\n" + CLEAN, "utf-8"),
        ("Author,Lab\nRuns,2\n\n" + CLEAN + "Total,1.75,9.998\n", "utf-8"),
        ("run,speed,angle\nrun1,2.5D-01,1.0d+1\nrun2,1.5D0,−2.0D-03\n", "utf-8"),
        ("run,speed,angle\nrun1,0.25 km/s,10°\nrun2,1500 m/s,-0.002°\n", "cp1252"),
        ("run,Speed (km/s),Angle [deg]\nrun1,0.25,10\nrun2,1.5,-2e-3\n", "utf-8"),
        ("run,Speed (%),angle\nrun1,25,1000%\nrun2,150%,-0.002\n", "utf-8"),
        (",No,run,speed,angle\n0,1,run1,0.25,10\n1,2,run2,1.5,-2e-3\n", "utf-8"),
        ("run;Tag;speed;angle\nrun1;01.02.2026;0,25;10\nrun2;3.2.2026;1,500;-0,002\n", "utf-8"),
        ("run,Date,speed,angle\nrun1,20260201,0.25,10\nrun2,20260203,1.5,-2e-3\n", "utf-8"),
    ],
)
def test_read_designs_ignores_formatting(write_table, text, encoding):
    assert read_designs(write_table(text, encoding), DESIGNS) == DESIGNS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", "fast"), "row 3, speed: 'fast' is not a number"),
        (CLEAN + "run1,9,9\n", "second, different design"),
        (CLEAN.replace("run1", "a").replace("run2", "b"), "no column holds the runs' names"),
        (CLEAN.replace("0.25", "0,25"), "row 2 has more cells"),
        ('run,speed\nrun1,"1,250"\nrun2,3\n', "1,250 is ambiguous"),
        ("run;speed\nrun1;1.250\nrun2;950\n", "1.250 is ambiguous"),
        ("run;speed\nrun1;1,250\nrun2;950\n", "1,250 is ambiguous"),
        ("run,speed,width\nrun1,1,0.5 ± 0.1\nrun2,2,0.6 ± 0.1\n", "row 2, width: .* not a number"),
        ("run,width\nrun1,1 cm\nrun2,2 s\n", "row 3, width: cannot convert s to cm"),
        ("run,width\nrun1,1e999\n", "too large"),
        ("run1,1\nrun2,2\n", "needs a header row"),
    ],
)
def test_read_designs_reports_the_file_and_cause(write_table, text, cause):
    with pytest.raises(InputError, match=f"designs.csv.*{cause}"):
        read_designs(write_table(text), DESIGNS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("run;a;b\nrun1;1.250;0,5\n", 1250),
        ("run;a;b\nrun1;1.250;0.5\n", 1.25),
        ("run;a;b\nrun1;1,250;0.5\n", 1250),
        ("run;a;b\nrun1;1,250;1.000.000\n", 1.25),
        ("run,a\nrun1,1.250\n", 1.25),
        ("run;a\nrun1;1 250,5\n", 1250.5),
    ],
)
def test_read_designs_takes_the_decimal_mark_from_the_table(write_table, text, expected):
    assert read_designs(write_table(text), ["run1"])["run1"]["a"] == expected


@pytest.mark.parametrize("index_header", ["", "Unnamed: 0", "No"])
def test_read_designs_does_not_take_row_numbers_for_run_names(write_table, index_header):
    path = write_table(f"{index_header},run,speed\n1,2,0.2\n2,1,0.1\n")
    assert read_designs(path, ["1", "2"]) == {"1": {"speed": 0.1}, "2": {"speed": 0.2}}


def test_read_designs_rejects_two_possible_name_columns(write_table):
    with pytest.raises(InputError, match="both No and Versuch could hold"):
        read_designs(write_table("No,Versuch,speed\n1,2,0.2\n2,1,0.1\n"), ["1", "2"])


def test_read_designs_renames_unsafe_and_reserved_columns(write_table):
    path = write_table("run,Name,Impulse,H/D,Layer (A),Layer (B)\nrun1,7,1,2,3,4\n")
    expected = {"design_impulse": 1, "h_d": 2, "layer_a": 3, "layer_b": 4}
    assert read_designs(path, ["run1"]) == {"run1": expected}


def test_read_designs_keeps_the_parameter_names_of_a_stored_model(write_table):
    path = write_table("run,Impulse,Porosity (%),flier-speed\nrun1,1,20,3\n")
    expected = {"impulse": 1, "porosity_(%)": 20, "flier-speed": 3}
    assert read_designs(path, ["run1"], expected) == {"run1": expected}


def test_read_design_table_returns_stated_units(write_table):
    path = write_table("run,Speed (km/s),angle,count\nrun1,2,10°,3\n")
    assert read_design_table(path, ["run1"]).units == {"speed": "km/s", "angle": "°"}


def test_read_designs_finds_the_sheet_in_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["author", "year"])
    workbook.active.append(["Lab", 2026])
    sheet = workbook.create_sheet()
    for row in [["Shots"], [], ["run", "started", "speed"], [7, datetime(2026, 1, 2), 1.125]]:
        sheet.append(row)
    workbook.save(tmp_path / "designs.xlsx")
    assert read_designs(tmp_path / "designs.xlsx", ["007"]) == {"007": {"speed": 1.125}}


def test_read_design_rows_uses_the_name_column_and_converts_units(write_table):
    path = write_table("No,Name,SPEED (km/s),t0\n1,slow,2,300\n2,fast,3.5,400\n")
    actual = read_design_rows(path, ["speed", "T0"], {"speed": "cm/µs", "T0": "K"})
    assert actual == {"slow": {"speed": 0.2, "T0": 300}, "fast": {"speed": 0.35, "T0": 400}}


def test_read_design_rows_numbers_unnamed_rows(write_table):
    actual = read_design_rows(write_table("speed\n0,25\n0,5\n"), ["speed"])
    assert actual == {"designs_0000": {"speed": 0.25}, "designs_0001": {"speed": 0.5}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,speed,sped\na,1,2\n", "sped is not a design parameter"),
        ("name,speed\nshot,1\nSHOT,2\n", "rows 2 and 3 have the same name"),
        ("name,speed\n../shot,1\n", "not a portable file name"),
        ("name,speed\nfirst,1\n,2\n", "not a portable file name"),
        ("name,speed\nfirst,1\nsecond,\n", "row 3, speed: '' is not a number"),
        ("name,speed (GPa)\nshot,1\n", "cannot convert GPa to cm/µs"),
    ],
)
def test_read_design_rows_rejects_invalid_tables(write_table, text, cause):
    with pytest.raises(InputError, match=cause):
        read_design_rows(write_table(text), ["speed"], {"speed": "cm/µs"})
