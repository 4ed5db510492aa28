import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viaspace import UserError
from viaspace.tables import files, read_grid, read_table

CLEAN = "time,A,B\n0,1.5,1200.25\n2,2.5,\n4,3.5,1400\n"


def save(folder, text, encoding="utf-8"):
    path = folder / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        "Liver, second run\n\nPlate,1\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# one, two, three\n" + CLEAN + "# done\n",
        "# " + CLEAN,
        ",WT,WT\n" + CLEAN,
        CLEAN.replace("B\n", "B\nh,nM,uM\n"),
        CLEAN + "Total,7.5,2600.25\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_saved_forms_give_the_clean_table(tmp_path, text):
    frame = read_table(save(tmp_path, text))
    assert list(frame) == ["time", "A", "B"]
    np.testing.assert_array_equal(frame, [[0, 1.5, 1200.25], [2, 2.5, np.nan], [4, 3.5, 1400]])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Rev-erbα", "utf-16"), ("Voë Tärä", "utf-8"), ("Voë Tärä", "utf-8-sig"), ("µM", "cp1252")],
)
def test_names_survive_the_encoding(tmp_path, name, encoding):
    assert list(read_table(save(tmp_path, f"time\t{name}\n0\t1\n1\t2\n", encoding))) == ["time", name]


def test_text_columns_stay_text_and_rows_know_their_line(tmp_path):
    frame = read_table(save(tmp_path, "Title\n\nspecies,condition,time,value\nA,wt,0,1\n\nB,ko,1,2\n"))
    assert frame["species"].to_dict() == {4: "A", 6: "B"}
    assert frame["value"].tolist() == [1, 2]


def test_a_sparse_first_row_is_data(tmp_path):
    assert read_table(save(tmp_path, "t,a,b,c\n0,,,\n1,1,2,3\n2,1,2,3\n"))["t"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,A\n", "no rows of data"),
        ("time,A\n0,1\n1,about 2\n2,3\n", "'about 2' on line 3"),
        ("time,A\n0,1\n1,inf\n2,3\n", "'inf' on line 3"),
        ("time;A\n0;1,234\n1;2,345\n", "--decimal comma"),
        ("time;A\n0;1,5\n1;2.5\n", "'2.5' on line 3"),
        ("time,A\n0,1,5\n1,2,5\n2,3\n", "no name in the header"),
        ("time A B\n0 1 2\n1 2\n2 3 4\n", "Line 3"),
        ('time,A\n0,1\n1,"2\n2,3\n3,4\n4,5\n', "not closed"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_table(save(tmp_path, text))


def test_the_decimal_option_settles_a_doubt(tmp_path):
    path = save(tmp_path, "time;A\n0;1,234\n1;2,345\n")
    assert read_table(path, decimal="comma")["A"].tolist() == [1.234, 2.345]
    assert read_table(path, decimal="point")["A"].tolist() == [1234, 2345]


def test_a_workbook_with_two_sheets_asks_which(tmp_path):
    book = openpyxl.Workbook()
    for sheet, value in ((book.active, 1.25), (book.create_sheet("second"), 2.5)):
        for row in (["Title"], [], [None, "time", "A"], [None, 0, value], [None, 1, value]):
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(UserError, match="--sheet"):
        read_grid(tmp_path / "book.xlsx")
    assert read_table(tmp_path / "book.xlsx", sheet="second")["A"].to_dict() == {4: 2.5, 5: 2.5}


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 10)
    with pytest.raises(UserError, match="limit is 10"):
        read_grid(save(tmp_path, CLEAN))


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=2, max_size=8),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), ("\t", ",")]),
)
def test_numbers_survive_any_separator(tmp_path_factory, rows, form):
    separator, mark = form
    lines = ["a" + separator + "b"] + [
        separator.join(f"{v:.17e}".replace(".", mark) for v in r) for r in rows
    ]
    frame = read_table(save(tmp_path_factory.mktemp("table"), "\n".join(lines)))
    np.testing.assert_array_equal(frame, rows)
