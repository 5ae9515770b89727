"""Measured records, as instruments and spreadsheets write them."""

import numpy as np
import pandas
import pytest

from mstm_tf.core.errors import InputError
from mstm_tf.data.tables.records import read_record

TIMES_NS = 12.5 * np.arange(-3, 12)
VELOCITIES_M_S = 150.25 + 100 * np.sin(np.arange(15)).round(2)


def read_file(path, **options):
    return read_record(path, "back_velocity_x", ("µs", "cm/µs"), **options)


def write_file(directory, header, row, footer="", encoding="utf-8", decimal_mark="."):
    rows = [
        row.format(t=f"{t:.1f}".replace(".", decimal_mark), v=f"{v:.2f}".replace(".", decimal_mark))
        for t, v in zip(TIMES_NS, VELOCITIES_M_S)
    ]
    path = directory / "shot.txt"
    path.write_text("\n".join([header, *rows, footer]), encoding)
    return path


def assert_expected_samples(record):
    np.testing.assert_allclose(record.times, TIMES_NS / 1e3)
    np.testing.assert_allclose(record.values, VELOCITIES_M_S / 1e4)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time (ns),velocity (m/s)", "{t},{v}"),
        ("Time [ns], Velocity [m/s],", "{t}, {v},"),
        ('"time (ns)","velocity (m/s)"', '"{t}","{v}"'),
        ("#308 m/s on 4 mm\n#time [nanoseconds] velocity[m/s]", "{t}  {v}"),
        ("%Wave profile of shot 104\n% Up (m/s)  t (ns)", "{v}\t{t}"),
        ("Free surface velocity (m/s) Time after trigger (ns)\n-------", "   {v}   {t}"),
        ("# t (ns) u (m/s)\n# digitized in 2016", "{t} {v}  # a comment"),
        ("Time (ns),Velocity (PDV) (m/s)", "{t},{v}"),
        ("time;velocity\nns;m/s", "{t};{v}"),
        ("# t u\n# [ns] [m/s]", "{t} {v}"),
        ("ns,m/s", "{t},{v}"),
        ("time_ns,velocity_m_per_s", "{t},{v}"),
        ("t/ns\tu_fs/m/s", "{t}\t{v}"),
        ("Segments,1\nSize,15,2\n\nTime (ns),Velocity (m/s)", "{t},{v}"),
        ("index,time (ns),velocity (m/s),error (m/s)", "7,{t},{v},1.5"),
        ("time (ns),contrast (%),velocity (m/s),note", "{t},80,{v},ok"),
        ("time (ns),back_velocity_x (m/s),other (m/s)", "{t},{v},3"),
        ("time,velocity", "{t} ns,{v} m/s"),
        ("time (ns),velocity (m/s),note", "{t},{v},"),
        ("time (ns)\tvelocity (m/s)\tComment", "{t}\t{v}"),
        (",time (ns),velocity (m/s)", "7,{t},{v}"),
        (",time (ns),velocity (m/s)", ",{t},{v}"),
        ("time (ns)\t\tvelocity (m/s)", "{t}\t\t{v}"),
        ("time (ns)\t\tvelocity (m/s)", "{t}\t{v}"),
        ("time (ns)\tvelocity (m/s)", "\t{t}\t{v}"),
        ('"Time, ns","Velocity, m/s"', "{t},{v}"),
        ("time,velocity,error\nns,m/s,", "{t},{v},1"),
        ("# Column 1: velocity (m/s)\n# Column 2: time (ns)", "{v} {t}"),
        ("t (ns),u (m/s)" + 8 * "\n# a remark", "{t},{v}"),
        ("t (ns),u (m/s)\n# time resolved, smoothed, probe 1", "{t},{v}"),
        ("t (ns) u (m/s)", "{t} {v} #ok"),
        ("t (ns) u (m/s)", "{t} {v} % ok"),
    ],
)
def test_read_record_converts_each_layout(tmp_path, header, row):
    record = read_file(write_file(tmp_path, header, row))
    assert_expected_samples(record)
    assert record.has_units and record.time_factor == 1e-3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [";", "\t", " "])
def test_read_record_accepts_decimal_commas_and_encodings(tmp_path, encoding, separator):
    header = f"t (ns){separator}u (µm/µs)"
    path = write_file(tmp_path, header, f"{{t}}{separator}{{v}}", "", encoding, ",")
    assert_expected_samples(read_file(path))


def test_read_record_reads_workbook(tmp_path):
    table = pandas.DataFrame({"Velocity (m/s)": VELOCITIES_M_S, "Time (ns)": TIMES_NS})
    table.to_excel(tmp_path / "shot.xlsx")
    assert_expected_samples(read_file(tmp_path / "shot.xlsx"))


def test_read_record_accepts_quoted_decimal_commas(tmp_path):
    path = write_file(tmp_path, "t (ns),u (m/s)", '"{t}","{v}"', decimal_mark=",")
    assert_expected_samples(read_file(path))


@pytest.mark.parametrize(
    "footer",
    ["200,NaN\n210,\n220,-inf\nEND", "200,#DIV/0!\n210,1.#QNAN\n220, #N/A", "End of shot,104"],
)
def test_read_record_skips_missing_values_and_footer(tmp_path, footer):
    assert_expected_samples(read_file(write_file(tmp_path, "t (ns),u (m/s)", "{t},{v}", footer)))


def test_read_record_keeps_rows_above_early_missing_value(tmp_path):
    path = write_file(tmp_path, "t (ns),u (m/s)", "{t},{v}")
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:4], "-5,", *lines[4:]]))
    assert_expected_samples(read_file(path))


@pytest.mark.parametrize(
    ("header", "row", "column"),
    [
        ("t (ns),a (m/s),t (ns),b (m/s)", "1,5,{t},{v}", "b"),
        ("u (m/s),t (ns),u (m/s),t (ns)", "5,1,{v},{t}", "3"),
    ],
)
def test_read_record_takes_times_of_requested_probe(tmp_path, header, row, column):
    assert_expected_samples(read_file(write_file(tmp_path, header, row), column=column))


def test_read_record_sorts_times(tmp_path):
    rows = np.column_stack([TIMES_NS, VELOCITIES_M_S])[::-1]
    np.savetxt(tmp_path / "shot.txt", rows, header="t (ns) u (m/s)")
    assert_expected_samples(read_file(tmp_path / "shot.txt"))


def test_read_record_without_header_takes_monotonic_column_as_time(tmp_path):
    path = write_file(tmp_path, "", "{v} {t}")
    assert_expected_samples(read_file(path, source_units=("ns", "m/s")))
    assert not read_file(path).has_units


@pytest.mark.parametrize("column", ["probe 2", "Probe 2 (m/s)", "3"])
def test_read_record_selects_requested_column(tmp_path, column):
    path = write_file(tmp_path, "t (ns),Probe 1 (m/s),Probe 2 (m/s)", "{t},5,{v}")
    assert_expected_samples(read_file(path, column=column))


@pytest.mark.parametrize(
    ("header", "row", "footer", "cause"),
    [
        ("t (ns),a (m/s),b (m/s)", "{t},{v},{v}", "", "give --column 2 for a"),
        ("t (ns),p (GPa)", "{t},{v}", "", "cannot convert GPa to cm/µs"),
        ("t (ns),u (furlongs a fortnite)", "{t},{v}", "", "not a known unit"),
        ("t (ns),u (m/s)", "{t},{v}", "200,1O0", r"row 17, u \(m/s\): '1O0' is not a number"),
        ("t (ns),u (m/s)", "{t},{v}", "200,1,2", "row 17 has more cells"),
        ("t (ns),u (m/s)", "{t},3", "", "shows no wave"),
        ("t (ns),u (m/s)", "1,{v}", "", "needs samples at 10 times, but has 1"),
        ("u (m/s)", "{v}", "", "needs rows of numbers"),
        ("t (ns),u (m/s)", "NaN,{v}", "", "needs one column of times"),
        ("", "", "", "needs rows of numbers"),
        ("", "{v},{v}", "", "needs one column of times"),
    ],
)
def test_read_record_rejects_invalid_file(tmp_path, header, row, footer, cause):
    with pytest.raises(InputError, match=f"shot.txt: .*{cause}"):
        read_file(write_file(tmp_path, header, row, footer))
