from warehouse.exports import PartitionKind
from warehouse.post_exports import per_post
from warehouse.tables.posts import reposts

EXPORT = per_post(
    "One row per repost or quote of a post.",
    reposts,
    {
        **dict.fromkeys(("repost_id", "author"), PartitionKind.TEXT),
        **dict.fromkeys(("published_at", "first_seen_at"), PartitionKind.TIME),
    },
    personal=("repost_id", "author"),
)
