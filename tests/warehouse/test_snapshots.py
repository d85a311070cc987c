import random

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from xxhash import xxh3_128

from nextpoll.errors import NextpollError
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.selection import features, words
from tests.support.post_files import read_posts
from warehouse import pieces
from warehouse.derived import Derived, read_derived, write_derived
from warehouse.imports.options import ImportOptions
from warehouse.imports.staging import staged
from warehouse.imports.store import import_files
from warehouse.reading import typed
from warehouse.study import snapshots
from warehouse.study.snapshots import freeze_snapshot, in_snapshot_order, open_snapshot

NOW = 1_800_000_000
WORDS = [
    *map("w{}".format, range(900)),
    "a",
    "ΟΔΟΣ",
    "İz",
    "l'été",
    "x_1",
    "e\u0323\u0301t",
    "½²",
    "हिन्दी",
]


@pytest.fixture(scope="module")
def written():
    """Six feeds, mixed, with more posts than count as a feed's text. A fifth have no text."""
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=chance.randrange(5) * 4)) for _ in range(1800)]
    times = [1_700_000_000 + chance.randrange(10**7) for _ in texts]
    feeds = [f"f{chance.randrange(6)}" for _ in texts]
    return pl.DataFrame({"feed": feeds, "id": range(len(texts)), "time": times, "text": texts})


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 10_000)
    monkeypatch.setattr(pieces, "_ROWS_AT_A_TIME", 16)
    monkeypatch.setattr(snapshots, "_PIECE_BYTES", 10_000)
    monkeypatch.setattr(typed, "PIECE_BYTES", 10_000)


@pytest.fixture
def whole(workspace, tmp_path, written, small_pieces):
    """The snapshot that the imported posts should give, made in memory."""
    written.write_parquet(path := tmp_path / "posts.parquet")
    import_files(workspace.database, "news", {path: ImportOptions()}, NOW)
    columns = ("feed_id", "post_id", "published_at", "first_seen_at", "text", "time")
    return in_snapshot_order(read_posts(path), NOW).select(columns)


@pytest.mark.postgres
def test_a_snapshot_made_in_pieces_is_the_whole_table_with_its_hash(workspace, whole):
    frozen = freeze_snapshot(workspace.database, workspace.artifacts, "news")

    content = whole.drop("first_seen_at").write_csv(include_header=False).encode()
    assert frozen.origin == {"snapshot": xxh3_128(content).hexdigest()[:16]}
    assert read_derived(workspace.artifacts, "posts", "news").table.equals(whole)
    assert frozen.table.equals(whole.drop("text"))
    assert max(text.str.len_bytes().sum() for text in frozen.texts()) < 12_000


def test_a_snapshot_that_was_written_whole_opens_in_pieces(workspace, whole):
    write_derived(workspace.artifacts, "posts", "news", Derived(whole, {"snapshot": "early"}))

    opened = open_snapshot(workspace.artifacts, "news")

    assert len(texts := list(opened.texts())) > 3
    assert opened.table.with_columns(pl.concat(texts)).select(whole.columns).equals(whole)
    assert opened.with_text_hashes()["text"].is_null().equals(whole["text"].is_null())
    freeze_snapshot(workspace.database, workspace.artifacts, "news")
    with pytest.raises(NextpollError, match="replaced the snapshot"):
        list(opened.texts())


@pytest.mark.parametrize("extension", ["parquet", "jsonl"])
def test_files_are_read_in_pieces_by_their_bytes(tmp_path, small_pieces, extension):
    alike = pl.DataFrame({"feed": "a", "time": range(NOW, NOW + 400), "text": "x" * 500})
    path = tmp_path / f"posts.{extension}"
    (alike.write_parquet if extension == "parquet" else alike.write_ndjson)(path)

    with staged(path, ImportOptions(), print) as file:
        heights = [rows.height for rows in file.posts()]

    assert sum(heights) == 400
    assert max(heights) <= 32


def test_words_weigh_as_in_scikit_learn_also_in_features_that_hold_text(workspace, whole):
    frozen = freeze_snapshot(workspace.database, workspace.artifacts, "news")
    joined = whole.drop_nulls().group_by("feed_id").agg(pl.col("text").tail(200).str.join(" "))

    table = features.feed_features(Study.of(whole, StudySettings()), frozen.table, frozen.texts)

    table = table.filter(protocol="published")
    early = table.drop("words").join(joined, "feed_id", maintain_order="left")
    usual = TfidfVectorizer(max_features=words.TERMS, min_df=2, sublinear_tf=True, dtype=np.float32)
    expected = usual.fit(early.filter(set="base")["text"]).transform(early["text"]).toarray()
    assert expected.shape == (6, words.TERMS)
    assert np.array_equal(table["words"].to_list(), expected)
    assert features.upgraded(early).equals(table)
