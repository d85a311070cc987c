"""Assets say whether they hold the text of posts, and removal takes them at their word."""

import dagster as dg
import polars as pl
import pytest

from assets.text import holders_among, text_copies
from tests.support.histories import generated_posts


def test_an_asset_derived_from_posts_cannot_keep_silent():
    posts = dg.AssetSpec("posts", metadata={"holds_text": True})
    times = dg.AssetSpec("times", deps=[posts], metadata={"holds_text": False})

    assert holders_among([dg.AssetSpec("unrelated"), times, posts]) == ["posts"]
    with pytest.raises(dg.DagsterInvalidDefinitionError, match="quotes is derived from posts"):
        holders_among([dg.AssetSpec("quotes", deps=[times]), times, posts])


def test_the_tables_that_hold_text_are_those_that_say_so_and_go_with_a_feed(
    cli, workspace, tmp_path
):
    def holding_text():
        tables = (workspace.home / "artifacts").rglob("*.parquet")
        return {t.parent.name for t in tables if "zyzzyva" in pl.read_parquet(t).write_ndjson()}

    generated_posts(2, 55).with_columns(text=pl.lit("zyzzyva")).write_csv(tmp_path / "posts.csv")
    cli("run", tmp_path / "posts.csv")
    assert {"posts"} <= holding_text() <= set(text_copies())

    cli("delete", "feed0")

    assert holding_text() == set()
