import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from pipelines.cli.main import main
from tests.support.histories import generated_posts


def _command(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, arguments)))


@pytest.fixture(scope="session")
def studied_home(tmp_path_factory):
    """A workspace with one study, of enough feeds for classifiers and a plan.

    Its posts have every kind of text, some show late, and a tag leaves one feed of 37 out.
    """
    folder, row = tmp_path_factory.mktemp("studied"), pl.int_range(pl.len())
    posts = generated_posts(37, posts_per_feed=56, per_day=6, text=True).with_columns(
        feed_id="author-" + pl.col("feed_id") + "<&>",
        post_id="status" + row.cast(pl.String),
        text=pl.col("text") + " zyzzyva",
        visible_at=pl.when(row % 5 == 0).then(pl.col("published_at") + 900),
    )
    posts.write_csv(folder / "posts.csv")
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("NEXTPOLL_HOME", str(folder / "home"))
        for store in ("DATABASE", "ARTIFACTS", "BROKER"):
            environment.delenv(f"NEXTPOLL_{store}_URL", raising=False)
        _command("import", folder / "posts.csv")
        _command("override", *posts["feed_id"].unique(maintain_order=True)[:36], "--tag", "Quokka")
        with closing(sqlite3.connect(folder / "home/warehouse.sqlite")) as database, database:
            database.execute("UPDATE feeds SET title = 'zyzzyva'")
            for column in ("title", "url", "author", "full_text"):
                database.execute(f"UPDATE posts SET {column} = 'zyzzyva'")
            database.execute("""UPDATE posts SET links = '["zyzzyva"]'""")
        options = "--window 20 --seed 3 --tag quokka --lag 2m --objective feeds"
        _command("run", *options.split())
    return folder / "home"


@pytest.fixture
def studied(studied_home, workspace):
    """That workspace, as the test's own."""
    shutil.copytree(studied_home, workspace.home, dirs_exist_ok=True)
    return workspace
