import gzip
import io
import sys
from datetime import date

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.tables.reading import (
    ReadOptions,
    dates,
    labels,
    numbers,
    read_batches,
    read_table,
)

CLEAN = "y,dose,town\nyes,1.5,Genève\nno,20,Zürich\nno,3.25,Málaga\nyes,4,Genève\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_clean(table):
    town = labels(table, "TOWN")
    assert list(table.names) == ["y", "dose", "town"]
    assert numbers(table, "dose").tolist() == [1.5, 20, 3.25, 4]
    assert town.texts.gather(town.codes).to_list() == ["Genève", "Zürich", "Málaga", "Genève"]


FORMS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Trial 7, second look\n\n" + EUROPEAN,
    "title with a comma": "Trial 7, second look\n" + CLEAN,
    "title with an open quote": 'The 5" trial\n' + CLEAN,
    "title in quotes": '"Phase 2" trial\n' + CLEAN,
    "comment": "# trial 7, arm 2, final\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-01\nBy,Ann\n\n" + CLEAN,
    "declared separator": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nno,20", "\n\n,,\n  \nno,20") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Zürich", ', "Zürich"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,28.75,\n",
    "notes": CLEAN + "\nSource: the registry\n",
    "padded notes": CLEAN + ",,\nSource: the registry,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_as_the_clean_file(saved, form):
    path = saved(FORMS[form])
    assert_clean(read_table(path))
    (batch,) = read_batches(path)
    assert numbers(batch, "dose").tolist() == [1.5, 20, 3.25, 4]


@pytest.mark.parametrize(
    ("encoding", "word", "given"),
    [
        ("cp1251", "Москва и область", "cp1251"),
        ("cp949", "서울특별시", "cp949"),
        ("cp932", "東京都", "cp932"),
        *(("cp1252", word, None) for word in ("crème", "São Paulo", "12 €", "5 µg", "Århus")),
    ],
)
def test_other_windows_encodings(saved, encoding, word, given):
    path = saved(("y,town\n" + f"1,{word}\n0,x\n" * 20).encode(encoding))
    assert read_table(path, ReadOptions(encoding=given)).cells["town"][0] == word


@pytest.mark.parametrize("rows", [1, 50])
def test_pounds_in_a_windows_file_are_pounds(saved, rows):
    table = read_table(saved(("y,x\n" + "1,£5\n0,£6\n" * rows).encode("cp1252")))
    assert numbers(table, "x")[:2].tolist() == [5, 6]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert_clean(read_table("-"))


BROKEN = {
    "extra cell": (
        CLEAN.replace("no,20,", "no,20,5,"),
        "line 3 of .* has 4 cells, but the header has 3",
    ),
    "missing cell": (CLEAN.replace("no,20,", "no,"), "line 3 of .* has 2 cells"),
    "cut last line": (CLEAN + "no,7", "line 6 of .* has 2 cells"),
    "open quote": (CLEAN.replace("Zürich", '"Zürich'), "line 3 of .* quote"),
    "repeated name": (CLEAN.replace("town", "dose"), "two columns named 'dose'"),
    "empty": ("", "is empty"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    "cut Parquet": (b"PAR1 and no more", "cut short"),
    "cut workbook": (b"PK\x03\x04 and no more", "as a workbook"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_broken_files_are_named(saved, fault):
    content, message = BROKEN[fault]
    with pytest.raises(ValueError, match=message):
        read_table(saved(content))


def test_a_mistyped_file_gets_a_suggestion(saved):
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'data\.csv'"):
        read_table(saved(CLEAN).with_name("dta.csv"))


def test_cells_stay_as_written(saved):
    table = read_table(saved('zip,note,x\n00123," a, b ",1.50\n04560,NA,\n'))
    assert table.cells.rows() == [("00123", " a, b ", "1.50"), ("04560", "NA", None)]


@given(
    gaps=st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1, max_size=6),
    end=st.sampled_from(["\n", "\r\n"]),
    size=st.integers(1, 9000),
)
def test_rows_know_their_lines_in_any_batches(tmp_path_factory, gaps, end, size):
    lines = ["Title", "", "line,note,last"]
    for blank, breaks in gaps * 200:
        lines += [""] * blank
        lines += f'{len(lines) + 1},"{"a,|" * breaks}some ""text""",'.split("|")
    path = tmp_path_factory.mktemp("lines") / "data.csv"
    path.write_bytes(end.join(lines).encode())
    for tables in ([read_table(path)], list(read_batches(path, batch_bytes=size))):
        assert sum(map(len, tables)) == 200 * len(gaps)
        for table in tables:
            assert numbers(table, "line").tolist() == table.positions.tolist()


def test_a_glob_of_parquet_files_comes_in_order(tmp_path):
    for part in range(2):
        frame = pl.DataFrame({"x": range(100 * part, 100 * part + 100)})
        frame.write_parquet(tmp_path / f"part{part}.parquet")
    tables = list(read_batches(tmp_path / "*.parquet", batch_bytes=640))
    assert max(map(len, tables)) == 40
    assert pl.concat(table.cells for table in tables)["x"].to_list() == list(range(200))
    assert tables[-1].place(0) == f"row 80 of {tmp_path / 'part1.parquet'}"


def test_a_workbook_keeps_digits_codes_dates_and_rows(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Study")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "A title")
        sheet.write_row(3, 1, ["x", "zip", "seen"])
        sheet.write_row(4, 1, [1.234567890123e-7, "00123", date(1970, 1, 3)])
        sheet.write_row(6, 1, [2, "04560", date(1970, 2, 1)])
    table = read_table(path)
    assert list(table.names) == ["x", "zip", "seen"]
    assert numbers(table, "x").tolist() == [1.234567890123e-7, 2]
    assert table.cells["zip"].to_list() == ["00123", "04560"]
    assert dates(table, "seen").tolist() == [2, 31]
    assert table.positions.tolist() == [5, 7]
    with pytest.raises(ValueError, match="no sheet 'Dat'"):
        read_table(path, ReadOptions(sheet="Dat"))


@pytest.mark.parametrize("value", ["stray", None])
def test_a_distant_cell_is_refused_only_if_it_has_a_value(tmp_path, value):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write("XFD1048576", value, book.add_format({"bold": True}))
    if value is None:
        assert numbers(read_table(path), "x").tolist() == [1, 2]
    else:
        with pytest.raises(ValueError, match="column XFD and row 1048576"):
            read_table(path)


def test_valid_utf8_is_never_read_as_a_code_page(saved):
    rows = "".join(f"{n / 7},<b>{{{n}}}</b>\n" for n in range(400))
    table = read_table(saved(f"x,note\x1b[31m\n{rows}"))
    assert not table.notes


@pytest.mark.parametrize("last", ["average,3,4", "Mary Ann,,", "A17,,", "NA,,"])
def test_an_odd_last_row_is_still_a_row(saved, last):
    assert len(read_table(saved(f"a,b,c\ngood,1,2\nbad,2,3\n{last}\n"))) == 3


@pytest.mark.parametrize("kind", ["gzip", "xlsx"])
def test_a_compressed_file_has_a_limit(saved, monkeypatch, kind):
    monkeypatch.setattr("oddsmith.tables.reading.table.MAX_UNPACKED_BYTES", 1000)
    text, book = b"y,x\n" + b"1,2\n" * 1000, io.BytesIO()
    pl.read_csv(text).write_excel(book)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_table(saved(gzip.compress(text) if kind == "gzip" else book.getvalue()))
