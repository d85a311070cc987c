from warehouse.exports import PartitionKind
from warehouse.post_exports import per_post
from warehouse.tables.posts import comments

EXPORT = per_post(
    "One row per comment. At the second level, parent_id is the comment that it answers.",
    comments,
    {
        **dict.fromkeys(("comment_id", "parent_id", "author", "text"), PartitionKind.TEXT),
        **dict.fromkeys(("published_at", "first_seen_at"), PartitionKind.TIME),
    },
    personal=("comment_id", "parent_id", "author"),
)
