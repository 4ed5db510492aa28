import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from viaspace import UserError
from viaspace.tables import read_signals


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return read_signals(tmp_path / "table.csv", **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "time,A,B\n0,1,5\n4,3,2\n8,2,7\n12,4,1\n",
        "A,B,Time (h)\n4,1,12\n2,7,8\n3,2,4\n1,5,0\n",
        "id,A,B\n0,1,5\n4,3,2\n8,2,7\n12,4,1\n",
        ",time,A,B,note\n0,0,1,5,ok\n1,4,3,2,\n2,8,2,7,ok\n3,12,4,1,late\n",
        "sample,A,B\nZT0,1,5\nZT4,3,2\nZT8,2,7\nZT12,4,1\n",
        "time,A,B\n0:00,1,5\n4:00,3,2\n8:00,2,7\n12:00,4,1\n",
        "time,A,B\n2024-05-01 20:00,1,5\n2024-05-02 00:00,3,2\n2024-05-02 04:00,2,7\n2024-05-02 08:00,4,1\n",
        "gene,0,4,8,12\nA,1,3,2,4\nB,5,2,7,1\n",
        "time,0,4,8,12\nA,1,3,2,4\nB,5,2,7,1\n",
        "0,4,8,12\nA,1,3,2,4\nB,5,2,7,1\n",
        "#,zt00,ZT 4,ZT_8,ZT12\nA,1,3,2,4\nB,5,2,7,1\n",
        "gene,WT_CT0,WT_CT4,WT_CT8,WT_CT12,p value\nA,1,3,2,4,0.1\nB,5,2,7,1,0.2\n",
        "gene,0,240 min,8h,12 h\nA,1,3,2,4\nB,5,2,7,1\n",
        ",day,day,night,night\ngene,0,4,8,12\nA,1,3,2,4\nB,5,2,7,1\n",
        "gene,GSM1,GSM2,GSM3,GSM4\ntime,0,4,8,12\nA,1,3,2,4\nB,5,2,7,1\n",
        "gene,time,level\nA,0,1\nA,4,3\nA,8,2\nA,12,4\nB,0,5\nB,4,2\nB,8,7\nB,12,1\n",
    ],
)
def test_layouts_give_the_same_signals(read, text):
    signals = read(text)
    assert signals.names == ["A", "B"]
    np.testing.assert_allclose(signals.times, [0, 4, 8, 12])
    np.testing.assert_array_equal(signals.values, [[1, 3, 2, 4], [5, 2, 7, 1]])


@pytest.mark.parametrize(
    "header",
    [
        "2,2,4,4,6,6",
        "ZT2_rep1,ZT2_rep2,ZT4_rep1,ZT4_rep2,ZT6_rep1,ZT6_rep2",
        "CT2.1,CT2.2,CT4.1,CT4.2,CT6.1,CT6.2",
        "CT2,CT2.1,CT4,CT4.1,CT6,CT6.1",
        "ZT2a,ZT2b,ZT4a,ZT4b,ZT6a,ZT6b",
        "2_1,2_2,4_1,4_2,6_1,6_2",
    ],
)
def test_replicates_are_kept_and_averaged(read, header):
    signals = read(f"gene,{header}\nA,1,3,5,NA,,\n")
    assert signals.times.tolist() == [2, 2, 4, 4, 6, 6]
    np.testing.assert_array_equal(signals.averaged().values, [[2, 5, np.nan]])


@pytest.mark.parametrize("times", [[0, 0.5, 1, 1.5], [0, 0.1, 0.2, 0.3], [0.25, 1.5, 2.75, 4]])
def test_decimal_times_are_no_replicates(read, times):
    assert read("gene," + ",".join(f"CT{t}" for t in times) + "\nA,1,2,3,4\n").times.tolist() == times


@pytest.mark.parametrize(
    ("text", "flag", "option", "times"),
    [
        ("id,1,2,3\n10,5,3,4\n20,1,6,2\n30,4,4,1\n", "--signals-in", {"signals_in": "rows"}, [1, 2, 3]),
        ("id,1,2,3\n10,5,3,4\n20,1,6,2\n30,4,4,1\n", "--signals-in", {"signals_in": "columns"}, [10, 20, 30]),
        ("gene,2.1,2.2,4.1,4.2\nA,1,2,3,4\n", "--dot", {"dot": "replicate"}, [2, 2, 4, 4]),
        ("gene,2.1,2.2,4.1,4.2\nA,1,2,3,4\n", "--dot", {"dot": "decimal"}, [2.1, 2.2, 4.1, 4.2]),
        ("day,hour,A\n0,0,1\n0,12,2\n1,24,3\n", "--time-column", {"time_column": "hour"}, [0, 12, 24]),
        ("gene,s1,s2,s3\nA,1,2,3\n", "--time-step", {"signals_in": "rows", "time_step": 2}, [0, 2, 4]),
    ],
)
def test_a_doubt_asks_for_the_option_that_settles_it(read, text, flag, option, times):
    with pytest.raises(UserError, match=flag):
        read(text)
    assert read(text, **option).times.tolist() == times


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,ZT0,ZT4,ZT??,ZT12\nA,1,2,3,4\n", "is not a time"),
        ("gene,WT_ZT0,WT_ZT4,KO_ZT0,KO_ZT4\nA,1,2,3,4\n", "several groups"),
        ("time,A\n0,1\n,2\n2,3\n", "line 3"),
        ("time,A\n01/02/2024,1\n02/02/2024,2\n", "is not a time"),
        ("time,A\n22:00,1\n23:00,2\n0:00,3\n", "start again"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_rows_without_names_stay_rows(read):
    signals = read("gene,0,4,8,12\n,1,3,2,4\n,5,2,7,1\n,2,2,1,3\n")
    assert (signals.names, signals.times.tolist()) == (["row 1", "row 2", "row 3"], [0, 4, 8, 12])


def test_repeated_names_are_numbered_or_pooled(read):
    text = "time,WT,WT,KO\n0,1,3,5\n1,2,4,6\n2,3,5,7\n"
    assert read(text).names == ["WT", "WT (2)", "KO"]
    assert read(text, pool_repeats=True).averaged().values.tolist() == [[2, 3, 4], [5, 6, 7]]


def test_a_frame_reads_in_either_direction():
    frame = pd.DataFrame({"A": [1, 3, 2.5, 4], "B": [5, 2, np.nan, 1]}, index=[0, 4, 8, 12])
    for table in (frame, frame.T, frame.rename_axis("time").reset_index()):
        signals = read_signals(table)
        assert (signals.names, signals.times.tolist()) == (["A", "B"], [0, 4, 8, 12])
        np.testing.assert_array_equal(signals.values, frame.T)


PUBLISHED = {
    "hughes_named_1h.csv": (13, 48, 18, 65, "Slc25a32_1453149_at", 18, 1074),
    "hughes_named_2h.csv": (21, 24, 18, 64, "Timm8a1_1416345_at", 20, 20799.3),
    "hughes_probesets_1h.csv": (1004, 48, 18, 65, "1438582_at", 19, 60.8),
    "hughes_probesets_2h.csv": (321, 24, 18, 64, "1427669_a_at", 20, 78.5),
    "hughes_genes_1h.csv": (302, 48, 18, 65, "Npas2", 19, 85.8),
    "metacycle_liver_20.csv": (20, 48, 18, 65, "Hist1h1c_1416101_a_at", 18, 2700.33575758913),
    "timecycle_hughes_4h.txt": (215, 12, 18, 62, "0610009B22Rik", 22, 3.50408624313406),
    "jtk_example1.txt": (250, 48, 18, 65, "1415670_at", 19, 12898),
    "lynx_hare.csv": (2, 21, 1900, 1920, "Hare", 1903, 77.4),
    "biodare2_data_in_cols.csv": (64, 80, 1, 159, "WT LHY", 3, 1.421377053),
    "biodare2_data_in_rows.csv": (64, 80, 1, 159, "WT LHY", 3, 1.421377053),
    "biodare2_data_in_cols.xlsx": (64, 80, 1, 159, "WT LHY", 3, 1.421377053),
    "biodare2_data_in_rows.xlsx": (64, 80, 1, 159, "WT LHY", 3, 1.421377053),
    "biodare2_data-sheet.xlsx": (592, 283, 0, 141, "ROI '1' Ellipse (Integrated)", 0.5, 49.1249),
    "jtk_example2.txt": (250, 13, 0, 48, "Ag.X.1.0_CDS_at", 0, (8.673 + 8.574) / 2),
    "pyboat_FIJI_measurement.txt": (4, 111, 1, 111, "Mean2", 1, 51.322),
    "pyboat_synth_signals.csv": (4, 250, 0, 249, "signal1", 0, 2.771248218),
    "srbr_caseB.txt": (20, 8, 20, 62, "1457862_at", 26, 91.9),
    "srbr_caseC.csv": (10, 11, 2, 162, "YLR072W_1777968_at", 2, 869.8608988),
    "srbr_exerciseB.csv": (20, 12, 0, 44, "cosp_24_6.942_2_1", 0, -0.668232815383934),
    "srbr_exerciseC.csv": (20, 12, 0, 44, "cosp_24_6.942_2_1", 0, 0.420487294012016),
    "srbr_exerciseD.csv": (5, 16, 0, 45, "Ndufb10", 0, -0.2688288666),
    "srbr_exerciseE.csv": (20, 16, 19, 57, "1417735_at", 20, 62.3),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables_also_as_a_spreadsheet_saves_them(shared, tmp_path, name):
    count, times, first, last, signal, time, value = PUBLISHED[name]
    paths = [shared / "data" / "series" / name]
    if paths[0].stat().st_size < 20_000:
        lines = paths[0].read_text().splitlines()
        rows = list(csv.reader(lines, delimiter="\t" if name.endswith("txt") else ","))
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([float(c) if c.strip(" -").replace(".", "").isdigit() else c for c in row])
        book.save(tmp_path / "saved.xlsx")
        german = [";".join([row[0], *(c.replace(".", ",") for c in row[1:])]) for row in rows]
        paths += [tmp_path / "saved.xlsx"]
        if "synth" not in name:
            (tmp_path / "saved.csv").write_bytes("\r\n".join(german).encode("utf-8-sig"))
            paths += [tmp_path / "saved.csv"]
    for path in paths:
        signals = read_signals(path, decimal="comma" if path.name == "saved.csv" else None).averaged()
        assert signals.values.shape == (count, times)
        assert signals.times[[0, -1]].tolist() == [first, last]
        assert signals.values[signals.index(signal), signals.times == time] == pytest.approx(value)


@pytest.mark.parametrize(
    "units",
    [
        "-,-,-",
        "h,-,-",
        "–,–,–",
        "---,:---:,---",
        "[-],[-],[-]",
        "h,RLU,TPM",
        "hours,n/a,ng/ml",
        "h,this,that",
    ],
)
def test_a_row_of_units_is_skipped(tmp_path, units):
    (tmp_path / "t.csv").write_text(f"time,a,b\n{units}\n0,1,-\n2,3,4\n4,5,6\n-,-,-\n", "utf-8")
    signals = read_signals(tmp_path / "t.csv")
    assert (signals.names, signals.times.tolist()) == (["a", "b"], [0, 2, 4])
    assert signals.values[0].tolist() == [1, 3, 5]
    (tmp_path / "t.csv").write_text(f"time,a,b,note\n{units},any\n0,1,2,x\n2,3,4,y\n4,5,6,z\n", "utf-8")
    assert read_signals(tmp_path / "t.csv").names == ["a", "b"]
