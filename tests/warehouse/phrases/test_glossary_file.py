import json

import openpyxl
import pytest

from nextpoll.errors import NextpollError
from nextpoll.phrases.glossary import Case, GlossaryEntry
from warehouse.phrases.glossary_file import read_glossary

ROWS = [["Büchse der Pandora", "Quelle des Übels", True, "Büchsen der Pandora; Pandorabüchse"]]
HEADER = ["Term", "Definition", "Case sensitive", "Inflected forms"]
FORMS = ("Büchsen der Pandora", "Pandorabüchse")


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "glossary").write_text(text, encoding)
        return read_glossary(tmp_path / "glossary", **options)

    return read_text


def test_csv_xlsx_and_json_give_the_same_entries(read, tmp_path):
    workbook = openpyxl.Workbook()
    for row in [["Our glossary"], [], HEADER, *ROWS]:
        workbook.active.append(row)
    workbook.save(tmp_path / "glossary.xlsx")
    csv = "\n".join(";".join(f'"{cell}"' for cell in row) for row in [HEADER, *ROWS])
    record = dict(zip(HEADER, [*ROWS[0][:3], FORMS], strict=True))

    expected = [GlossaryEntry("Büchse der Pandora", "Quelle des Übels", Case.SENSITIVE, FORMS)]
    assert read_glossary(tmp_path / "glossary.xlsx") == expected
    assert read(csv, "cp1252") == read(json.dumps([record])) == expected


@pytest.mark.parametrize("first", ["tea", "term"])
def test_json_object_maps_phrases_to_explanations(read, first):
    entries = read(json.dumps({first: "A word.", "NULL": "No value."}))

    assert entries == [GlossaryEntry(first, "A word."), GlossaryEntry("NULL", "No value.")]


def test_incomplete_json_record_is_no_mapping(read):
    records = [{"term": "a", "definition": "b"}, {"definition": "c", "forms": "d"}, {"term": "e"}]

    assert read(json.dumps(records)) == [GlossaryEntry("a", "b"), GlossaryEntry("e", "")]


def test_case_comes_from_the_row_and_else_from_the_default(read):
    text = (
        "phrase,explanation,case,ignore case,pos\n"
        "a,x,no,,\nb,x,,no,\nc,x,,,noun\nd,x,,,verb\ne,x,,,"
    )

    rules = [entry.case for entry in read(text, default_case=Case.SENSITIVE)]

    assert rules == ["insensitive", "sensitive", "auto", "insensitive", "sensitive"]


def test_repeated_phrase_is_one_entry_with_both_meanings(read):
    text = "phrase,explanation,forms\nbank,For money.,banks\nbank,Of a river.,\nbank,For money.,"

    assert read(text) == [GlossaryEntry("bank", "For money.\nOf a river.", forms=("banks",))]


def test_incomplete_rows_are_named(read):
    warnings = []

    entries = read("phrase,explanation\n,lost\nbare,\n", warn=warnings.append)

    assert entries == [GlossaryEntry("bare", "")]
    assert [warning[-6:] for warning in warnings] == ["row 2.", "row 3."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("phrase,notes\na,b", "no column 'explanation'"),
        ("phrase,explanation\n", "has no entries"),
        ("phrase,explanation,case\na,b,maybe", "row 2: 'maybe' is not a case rule"),
        (f"phrase,explanation\n{'a' * 501},b", "over 500 characters"),
    ],
    ids=range(4),
)
def test_mistake_is_explained(read, text, cause):
    with pytest.raises(NextpollError, match=cause):
        read(text)
