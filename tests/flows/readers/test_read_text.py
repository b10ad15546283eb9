"""Tables as people save them give the clean file's numbers, or a message that names the cause."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_equal

from swarm_core.errors import InputError
from swarm_flows.readers import text
from swarm_flows.readers.series import read_series

LONG = "track,time,x\na,0.0,1.5\na,0.5,-2.25\na,1.5,3.0\nb,0.5,4.5\nb,1.0,5.75\nb,1.5,6.5\n"
TRACKS = [[1.5, -2.25, nan, 3.0], [4.5, 5.75, 6.5]]
REAL_DATA = Path(__file__).parents[3].parent / "shared" / "data"


def each_line(change, table=LONG):
    return "".join(change(line) + "\n" for line in table.splitlines())


def european(separator):
    return LONG.replace(",", separator).replace(".", ",")


SAVED = {
    "clean": LONG,
    "byte-order mark": "\ufeff" + LONG,
    "crlf": LONG.replace("\n", "\r\n"),
    "cr": LONG.replace("\n", "\r"),
    "double spaced": LONG.replace("\n", "\r\r\n"),
    "no final newline": LONG.strip(),
    "tabs": LONG.replace(",", "\t"),
    "aligned": each_line(lambda line: "  " + line.replace(",", "   ") + " "),
    "spaces around commas": LONG.replace(",", " , "),
    "semicolons": LONG.replace(",", ";"),
    "decimal commas": european(";"),
    "decimal commas, tabs": european("\t"),
    "decimal commas, spaces": european(" "),
    "decimal commas, quoted": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', LONG),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', LONG),
    "capitals": LONG.upper(),
    "title": "Tank 3, 12 March\n\n" + LONG,
    "padded title": "Experiment 7,,\nfps,2,\n,,\n" + LONG,
    "excel separator line": "sep=;\n" + european(";"),
    "comments": "# made by hand\n" + LONG.replace("b,0.5", "# second fish\nb,0.5") + "# end\n",
    "commented header": "# " + LONG.replace(",", " "),
    "units row": LONG.replace("x\n", "x\n,s,cm\n"),
    "group row": "Who,When,Where\n" + LONG,
    "blank rows": LONG.replace("\na,0.5", "\n\n  \n,,\na,0.5") + ",,\n\n",
    "trailing separators": each_line(lambda line: line + ","),
    "some trailing separators": LONG.replace("1.5\n", "1.5,,\n"),
    "typographic minus": LONG.replace("-", "−"),
    "hash in labels": LONG.replace("\na", "\nfish#1").replace("\nb", "\nfish#2"),
    "separator in labels": LONG.replace("\na", '\n"a, x"').replace("\nb", '\n"b, x"'),
    "pandas index": "," + re.sub(r"\n(?=.)", lambda m: f"\n{m.start()},", LONG),
    "r row names": '"track" "time" "x"'
    + re.sub(r"\n(?=.)", lambda m: f'\n"{m.start()}" ', LONG[12:].replace(",", " ")),
}


@pytest.mark.parametrize("block", [7, text.BLOCK])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(read, monkeypatch, form, block):
    monkeypatch.setattr(text, "BLOCK", block)
    recording = read(SAVED[form])
    assert_equal(recording.tracks, TRACKS)
    assert (recording.dt, recording.name.lower()) == (0.5, "x")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (LONG.replace("5.75", "5.75 cm"), "line 6: '5.75 cm' is not a plain number"),
        (LONG.replace("0.0,1.5", "0.0,about 1.5"), "line 2: 'about 1.5'"),
        (LONG.replace("5.75", '"1,005.75"'), "line 6: '1,005.75'"),
        (LONG.replace("5.75", "5,75"), "line 6: 'b,1.0,5,75' has 4 cells, not 3"),
        (LONG.replace("1.0,5.75", "5.75"), "line 6: 'b,5.75' has 2 cells"),
        (LONG.replace("1.0,5.75", "5.75").replace(",", " "), "line 6: 'b 5.75' has 2 cells"),
        (LONG.replace(".", ","), "line 1 has 3 names but the rows have 5 cells"),
        (european(";").replace("5,75", "1.005"), "line 6: '1.005'"),
        (LONG.replace("b,1.0", ",1.0"), "line 6: column 'track' is empty"),
        (LONG.replace("b,1.0", '"b,1.0'), "line 6"),
        (LONG + "Total,5.0,19.0\n", "line 8: 'Total,5.0,19.0' is a summary"),
        (LONG + LONG, "line 8: 'x' is not a plain number"),
        ("x\n#DIV/0!\n1.5\n2.5\n", "line 2: '#DIV/0!'"),
        ("x\n" + "1.5\n" * 2000 + "2.\x005\n", "line 2002 holds zero bytes"),
        ("x\n" + "1.5\n" * 2000 + "2,5\n", "line 2002: '2,5'"),
        ("t\tx\n0\t1,234\n1\t987\n2\t2,500\n", "line 2: the comma in '1,234' may mark decimals or"),
        ("1,5\n2,7\n3,1\n", "line 1: '1,5' is one number with a decimal comma or two integers"),
        ("0,5,1,25\n1,05,2,5\n", "line 2: '1,05,2,5' seems to use commas for both"),
        ("t,x\n0,1\n1,2,3\n2\n3,4\n4,5\n5,6\n6,7\n", "line 3: '1,2,3' has 3 cells"),
        ("x,y\n1.5,2\n2.5,3\n", "numeric columns are 0 'x', 1 'y'; choose with --column"),
        ("time,x\n0,\n1,\n2,\n", "every value is missing"),
        ("time,x\n", "holds no rows of numbers"),
        ("", "holds no rows of numbers"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "not UTF-8, UTF-16 or Windows text"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_faults_are_named(read, table, message):
    with pytest.raises(InputError, match="data.csv: .*" + re.escape(message)):
        read(table)


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("1.5\n2.5\n", [1.5, 2.5]),
        ("1,5\n-0,25\n3\n", [1.5, -0.25, 3]),
        ("1,5\n2,05\n", [1.5, 2.05]),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ("Speed, cm/s\n1,5\n2,05\n", [1.5, 2.05]),
        ("frame,count\n1,5\n2,7\n4,1\n", [5, 7, nan, 1]),
        ("NaN\n1\ninf\n-inf\nNA\n#N/A\n2\n", [nan, 1, nan, nan, nan, nan, 2]),
        ('x\n1\n""\n2\n', [1, nan, 2]),
        ("x\n1\n\n2\n3\n\n\n", [1, nan, 2, 3]),
        ("x\n\n1\n\n2\n\n3\n\n4\n\n", [1, 2, 3, 4]),
        ("x\n1\n# checked\n2\n", [1, 2]),
        ("mood,x\na,1\n\nb,2\n,\nc,3\n", [1, 2, nan, 3]),
        (",0\n0,1.5\n1,2.5\n3,3.5\n", [1.5, 2.5, nan, 3.5]),
        ("t,x,remark\n0,1,start\n1,2,\n2,3,\n3,4,\n", [1, 2, 3, 4]),
        ("Tank report\n\n# t x\n0 1.5\n1 2.5\n3 3.5\n", [1.5, 2.5, nan, 3.5]),
        ("id,x\n1,1.5\n2,2.5\n3,3.5\n", [1.5, 2.5, 3.5]),
    ],
)
def test_single_series(read, table, values):
    assert_equal(read(table).tracks, [values])


def test_many_pairs_with_no_leading_zero_are_two_columns(read):
    pairs = np.random.default_rng(0).integers(0, 50, (300, 2))
    table = "".join(f"{a},{b}\n" for a, b in pairs)
    assert_equal(read(table, column="0").tracks, [pairs[:, 0]])


def test_guesses_are_stated(read):
    notes = "\n".join(read("Tank 3\nx\n1,5\n\n2,05\n3,5\n").notes)
    for statement in ("column 'x'", "decimal commas", "'Tank 3'", "blank line read as missing"):
        assert statement in notes


def test_names_and_units(read):
    recording = read("time_ms,X (cm),X#head (cm)\n0,1.5,7\n40,2.5,8\n", column="x")
    assert (recording.name, recording.units, recording.time_units) == ("X", "cm", "ms")
    recording = read("t (s) x (cm)\n0 1.5\n2 2.5\n")
    assert (recording.name, recording.units, recording.time_units) == ("x", "cm", "s")
    with pytest.raises(InputError, match="'z' is not there; choose from 0 'x', 1 'y'"):
        read("x,y\n1.5,2\n", column="z")
    with pytest.raises(InputError, match="fits 0 'x', 1 'x'"):
        read("x,x\n1.5,2\n", column="x")


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (lambda frame: frame.to_csv(header=False, index=False), {}),
        (lambda frame: frame.to_csv(header=False, index=False, sep=";", decimal=","), {}),
        (lambda frame: frame.to_csv(header=False, index=False, sep=" ", na_rep="NaN"), {}),
        (lambda frame: frame.to_csv(header=False), {}),
        (lambda frame: frame.to_csv(), {"layout": "rows"}),
        (lambda frame: frame.to_csv(index=False), {"layout": "rows"}),
        (lambda frame: frame.rename_axis("cell").to_csv(), {"layout": "rows"}),
        (lambda frame: frame.set_axis(list("abcd")).to_csv(header=False), {}),
        (lambda frame: frame.T.add_prefix("fish").to_csv(index=False), {"layout": "columns"}),
    ],
)
def test_wide_tables(read, write, options):
    walks = np.random.default_rng(1).normal(size=(4, 30)).cumsum(axis=1).round(3)
    walks[1, 5] = nan
    assert_allclose(read(write(pd.DataFrame(walks)), **options).tracks, walks, rtol=1e-14)


def test_rows_may_be_ragged(read):
    rng = np.random.default_rng(3)
    rows = [rng.integers(99, size=n) / 4 for n in (12, 40, 3, 25, 25)]
    table = "".join(",".join(map(str, row)) + "\n" for row in rows)
    assert_equal(read(table).tracks, rows)


def test_rows_are_not_guessed_against_the_data(read):
    walks = pd.DataFrame(np.random.default_rng(2).normal(size=(20, 30)).cumsum(axis=0))
    with pytest.raises(InputError, match="--layout"):
        read(walks.to_csv(header=False, index=False))
    with pytest.raises(InputError, match="first row looks like times"):
        read("0,0.5,1,1.5\n3.1,2.2,4.5,1.1\n2.5,1.5,7.5,3.3\n", layout="rows")


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_series([tmp_path / "nothing.csv"])


@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the real recordings are not distributed")
class TestRealRecordings:
    def test_cells(self):
        path = REAL_DATA / "cell_hopping_x.txt"
        tracks = read_series([path]).tracks
        assert len(tracks) == 149
        assert_allclose(tracks, np.loadtxt(path), rtol=1e-14)

    def test_fish(self):
        recording = read_series([REAL_DATA / "etroplus_polarisation_N15.csv"], column="0", dt=0.12)
        (m,) = recording.tracks
        assert np.isfinite(np.diff(m)).sum() == 24_617
        assert np.nanmean(np.diff(m) ** 2) / (2 * recording.dt) == pytest.approx(0.0393, abs=5e-5)

    @pytest.mark.parametrize(
        ("name", "index"), [("X (cm)", 17), ("X", 17), ("SPEED#wcentroid", 10)]
    )
    def test_guppy(self, name, index):
        path = REAL_DATA / "trex_guppy.csv"
        recording = read_series([path], column=name)
        values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=index)
        assert recording.dt == 0.04
        assert_allclose(recording.tracks, [np.where(np.isinf(values), nan, values)], rtol=1e-14)
