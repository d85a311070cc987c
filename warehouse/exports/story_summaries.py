from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl
import sqlalchemy as sa

from warehouse.database import Connection, chunks
from warehouse.exports import Export
from warehouse.stories.groupings import find_grouping
from warehouse.stories.reading import arrivals, chosen_titles, headlines
from warehouse.stories.trees import StoredTrees
from warehouse.tables.stories import stories


def _rows(connection: Connection, dataset: str) -> Iterator[tuple[Any, ...]]:
    if not (grouping := find_grouping(connection, dataset)):
        return
    query = sa.select(stories.c.story_id).filter_by(grouping_key=grouping.key)
    for story_ids in chunks(connection.scalars(query.order_by(stories.c.address))):
        found = StoredTrees(connection, grouping.key).stories(story_ids)
        found.sort(key=lambda story: story.address)
        arrived = arrivals(connection, grouping, found)
        corrected = chosen_titles(connection, grouping, found)
        for story, headline in zip(found, headlines(connection, grouping, found), strict=True):
            if not arrived[story.story_id]:
                continue  # It is of the built-in sample, which has been replaced.
            origin, *others = arrived[story.story_id]
            followers = [
                {
                    "feed_id": each.feed_id,
                    "post_id": each.post_id,
                    "delay_seconds": each.delay_seconds,
                }
                for each in others
            ]
            yield (
                *(str(story.address), headline, story.size, story.started_at, story.last_at),
                *(
                    story.last_at - story.started_at,
                    origin.post_id,
                    origin.feed_id,
                    1 + len(others),
                ),
                *((others[0].feed_id, others[0].delay_seconds) if others else (None, None)),
                *(orjson.dumps(followers).decode(), story.live, story.address in corrected),
            )


EXPORT = Export(
    description="One row per story: its headline, size and period, who had it first, who followed.",
    columns=(
        *("story_id", "headline", "size", "first_at", "last_at", "duration_seconds"),
        *("origin_post_id", "origin_feed_id", "feeds", "second_feed_id", "lead_seconds"),
        *("followers", "live", "corrected"),
    ),
    rows=_rows,
    types={
        **dict.fromkeys(("size", "duration_seconds", "feeds", "lead_seconds"), int),
        **dict.fromkeys(("live", "corrected"), bool),
    },
    personal=("origin_post_id", "origin_feed_id", "second_feed_id", "followers"),
    lists={
        "followers": pl.List(
            pl.Struct({"feed_id": pl.String, "post_id": pl.String, "delay_seconds": pl.Int64})
        )
    },
)
