"""Applies the ``[retention]`` section of ``nextpoll.toml``."""

from collections import Counter

from nextpoll.times import DAY
from warehouse.datasets import dataset_names
from warehouse.feeds.removal import expire_responses, expire_text
from warehouse.workspace import Workspace


def apply_retention(workspace: Workspace, now: float) -> Counter[str]:
    """Counts the responses deleted, and the posts and comments blanked, in all datasets."""
    retention, database = workspace.config.retention, workspace.database
    expired = Counter(posts=0, comments=0)
    expired["responses"] = expire_responses(database, now - retention.raw_days * DAY)
    with database.read() as connection:
        datasets = dataset_names(connection)
    for platform, days in retention.text_days.items():
        for dataset in datasets:
            expired.update(expire_text(workspace, dataset, now - days * DAY, platform))
    return expired
