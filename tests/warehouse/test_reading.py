import bz2
import csv
import gzip
import io
import json
import zipfile

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.errors import NextpollError
from warehouse.reading import delimited, read_list, read_table, records

COLUMNS = {"phrase": ["term"], "explanation": [], "language": []}
ROWS = [("café", "A place, with cups"), ("007", "An agent")]
CLEAN = 'phrase,explanation\ncafé,"A place, with cups"\n007,An agent\n'
RECORDS = [{"phrase": phrase, "explanation": explanation} for phrase, explanation in ROWS]


def read(folder, content, **options):
    path = folder / "file"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, COLUMNS, ["phrase", "explanation"], **options)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(**files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


def parquet(frame):
    frame.write_parquet(saved := io.BytesIO())
    return saved.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "semicolons": "\ufeffTerm ;EXPLANATION;\ncafé;A place, with cups;\n;;\n007;An agent;\n",
    "tabs, reversed": "explanation\tphrase\rA place, with cups\tcafé\r \rAn agent\t007",
    "title": f"Our glossary, phrase by phrase\nLanguage,English\n\n{CLEAN}",
    "sep line": f"sep=,\n{CLEAN}",
    "fence": f"```csv\n{CLEAN}```\n",
    "spaces": 'phrase, explanation\ncafé, "A place, with cups" \n007, An agent',
    "joined": 'phrase,explanation\ncafé,"A place, with cups"\nphrase,explanation\n007,An agent',
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "zip": zipped(only=CLEAN),
    "json": json.dumps(RECORDS, indent=1),
    "json, trailing comma": f"// Ours\n{json.dumps(RECORDS)[:-1]},]",
    "json, wrapped": json.dumps({"version": 1, "entries": RECORDS}),
    "json by column": pl.DataFrame(RECORDS).to_pandas().to_json(),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "parquet": parquet(pl.DataFrame(RECORDS)),
    "xlsx": workbook([["Notes"]], [["Title"], [], ["Phrase", "Explanation"], *ROWS]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_way_to_save_a_table_gives_the_same_cells(tmp_path, spelling):
    table = read(tmp_path, SPELLINGS[spelling])

    assert table.drop("row").rows() == [(*row, None) for row in ROWS]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Сегодня в городе открылась новая библиотека для детей"),
        ("cp932", "今日は新しい図書館がオープンしました"),
        ("gbk", "今天我们城市的新图书馆开放了，大家都很高兴"),
        ("cp949", "오늘 우리 도시에 새로운 도서관이 문을 열었습니다"),
    ],
)
def test_a_legacy_encoding_is_recognised_and_reported(tmp_path, encoding, text):
    warnings = []
    table = read(tmp_path, f"phrase,explanation\nx,{text}\n".encode(encoding), warn=warnings.append)

    assert table["explanation"].to_list() == [text]
    assert "not UTF-8" in warnings[0]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    text = 'Title\n\nphrase,explanation\na,"two\nlines"\n\nb,c\n'
    sheet = [[], [None, "Title"], [None, "phrase", "explanation"], [None, "a", 1], [], [None, "b"]]

    assert read(tmp_path, text)["row"].to_list() == [4, 6]
    assert read(tmp_path, workbook(sheet))["row"].to_list() == [4, 6]


def test_a_stray_quote_does_not_swallow_the_rows_below(tmp_path):
    text = 'phrase,explanation\na,"Open\nb,5" nail\nc,"Hi" she said\nd,"say "x" twice"\ne,f\n'
    tabs = 'phrase\texplanation\na\t"Open\nb\t"Hi" she said\nc\t"Never closed\nd\te\n'

    assert read(tmp_path, tabs)["explanation"].to_list() == [
        '"Open',
        '"Hi" she said',
        '"Never closed',
        "e",
    ]
    assert read(tmp_path, text)["phrase"].to_list() == [*"abcde"]


def test_a_header_is_optional_only_where_allowed(tmp_path):
    assert read(tmp_path, "a;b\nc;d\n", headerless=True).rows() == [
        (1, "a", "b", None),
        (2, "c", "d", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("word,meaning\na,b\n", r"no column 'phrase' \(it has: word, meaning\)"),
        ('[{"word": "a"}]', r"no column 'phrase' \(it has: word\)"),
        ("phrase,explanation\na,b,c\n", "row 2: it has more cells"),
        ('[\n{"phrase": "a",\n "explanation"', "line 3: not valid JSON"),
        ('[{"a":' * 100_000, "nested too deeply"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (gzip.compress(b"\n" * 2**27), "unpacks to more than"),
        (parquet(pl.DataFrame(RECORDS))[:-9], "cut short"),
        (zipped(one="a", two="b"), "several files"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a workbook"),
        (bytes(range(256)), "not text"),
        ("<!DOCTYPE html><p>Sign in", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(NextpollError, match=message):
        read(tmp_path, content)


cells = st.text('ab ,;"\n\t\u2028é', max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=12), st.sampled_from(",;\t"))
def test_rows_survive_any_place_where_a_block_ends(tmp_path_factory, rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([list(COLUMNS)[:2], *rows])
    document = json.dumps([dict(zip(COLUMNS, row, strict=False)) for row in rows], indent=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_CHARACTERS", 7)
        patch.setattr(records, "_BLOCK_CHARACTERS", 7)
        for content in (text.getvalue(), document):
            table = read(tmp_path_factory.getbasetemp(), content)
            assert table.select("phrase", "explanation").rows() == rows


@pytest.mark.parametrize(
    "content",
    [
        "# Ours\r\n\r\n https://a.test/?x=1,2 \r\n#news\r\n".encode("utf-16"),
        b'"https://a.test/?x=1,2",\r#news,\r,\r',
        b"Title\nName;URL\nA;https://a.test/?x=1,2\nB;#news\n",
        b'url\n"https://a.test/?x=1,2"\n#news\n',
        b"url\nhttps://a.test/?x=1,2\n#news\n",
        b'["https://a.test/?x=1,2", "#news"]',
        workbook([["https://a.test/?x=1,2"], ["#news"]]),
    ],
    ids=range(7),
)
def test_a_list_may_be_lines_or_a_column(tmp_path, content):
    (tmp_path / "list").write_bytes(content)

    items = read_list(tmp_path / "list", ["url"])

    assert [item.text for item in items] == ["https://a.test/?x=1,2", "#news"]
