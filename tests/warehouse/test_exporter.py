import csv
import io
import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpoll.posts import Post
from warehouse import pieces
from warehouse.datasets import add_feed
from warehouse.exports import find_export, table_names
from warehouse.formula_escaping import defused, restored
from warehouse.posts import store_posts
from warehouse.reading import read_table

TEXTS = ["=1+1", "@SUM(A1)", "'=quoted", "one\u2028line", 'a "b",\nc']


@pytest.fixture
def stored(workspace, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 300)
    posts = [Post(f"00{n}", 60 * n, text=text, author="@ann") for n, text in enumerate(TEXTS)]
    with workspace.database.write() as connection:
        key = add_feed(connection, "default", "@ann", platform="rss", source="s", now=0)
        store_posts(connection, "default", {key: [*posts, Post("undated", None)]}, now=86_400)


@pytest.mark.postgres
def test_each_format_reads_back_as_it_was_stored(workspace, stored, cli, tmp_path):
    for name in ("posts.csv", "posts.jsonl.gz", "posts.parquet"):
        cli("export", "posts", "--output", tmp_path / name)
        table = read_table(tmp_path / name, {"post_id": [], "published_at": [], "text": []})

        assert table["text"].to_list() == [*TEXTS, None]
        assert table.row(1)[1:3] == ("001", "1970-01-01T00:01:00Z")
        assert table.row(-1)[1:3] == ("undated", None)


def test_no_csv_cell_is_a_formula_and_no_json_record_spans_lines(stored, cli):
    rows = list(csv.DictReader(io.StringIO(cli("export", "posts").out)))
    lines = cli("export", "posts", "--format", "jsonl").out.splitlines()

    assert [row["text"] for row in rows[:2]] == ["'=1+1", "'@SUM(A1)"]
    assert rows[0]["feed_id"] == "@ann"
    assert [json.loads(line)["text"] for line in lines] == [*TEXTS, None]


@given(st.lists(st.text("'=+-@ \ta1(", max_size=5), min_size=1))
def test_defusing_can_be_undone(cells):
    frame = pl.DataFrame({"cell": cells}).select(defused(pl.col("cell")))

    assert not frame["cell"].str.contains(r"^\s*[=+]").any()
    assert restored(frame["cell"]).to_list() == cells


def test_pseudonyms_hide_authors_and_depend_only_on_the_key(stored, cli, monkeypatch):
    first = cli("export", "posts", "--pseudonymise").out
    rows = list(csv.DictReader(io.StringIO(first)))

    assert "ann" not in first
    assert rows[0]["author"] == rows[-1]["feed_id"]
    assert cli("export", "posts", "--pseudonymise").out == first
    monkeypatch.setenv("NEXTPOLL_PSEUDONYM_KEY", "another")
    assert rows[0]["author"] not in cli("export", "posts", "--pseudonymise").out


def test_mistakes_are_named_and_leave_no_file(stored, cli, tmp_path):
    output = tmp_path / "out" / "posts.csv"

    assert "from default" in cli("export", "posts", "--name", "typo", "-o", output, status=1).err
    assert "posts" in cli("export", "pots", status=1).err
    assert "Cannot write" in cli("export", "posts", "-o", tmp_path, status=1).err
    assert not output.exists()


def test_every_table_is_listed_and_has_its_header_in_a_new_workspace(cli):
    for table in table_names():
        assert table in cli("export").out
        assert cli("export", table).out.strip().split(",") == list(find_export(table).columns)
