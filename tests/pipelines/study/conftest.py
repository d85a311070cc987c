import shutil

import polars as pl
import pytest

from pipelines.cli.main import main
from tests.support.histories import generated_posts


@pytest.fixture(scope="session")
def studied_home(tmp_path_factory):
    """A workspace with one study, of enough feeds for classifiers and a plan, and with text."""
    folder = tmp_path_factory.mktemp("studied")
    posts = generated_posts(36, posts_per_feed=56, per_day=6, text=True)
    posts.with_columns(
        feed_id="author-" + pl.col("feed_id") + "<&>",
        post_id="status" + pl.int_range(pl.len()).cast(pl.String),
        text=pl.col("text") + " zyzzyva",
    ).write_csv(folder / "posts.csv")
    with pytest.MonkeyPatch.context() as environment, pytest.raises(SystemExit, match="0"):
        environment.setenv("NEXTPOLL_HOME", str(folder / "home"))
        for store in ("DATABASE", "ARTIFACTS", "BROKER"):
            environment.delenv(f"NEXTPOLL_{store}_URL", raising=False)
        main(["run", str(folder / "posts.csv"), "--window", "20", "--seed", "3"])
    return folder / "home"


@pytest.fixture
def studied(studied_home, workspace):
    """That workspace, as the test's own."""
    shutil.copytree(studied_home, workspace.home, dirs_exist_ok=True)
    return workspace
