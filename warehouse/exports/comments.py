from warehouse.post_exports import per_post
from warehouse.tables.posts import comments

EXPORT = per_post(
    "One row per comment. At the second level, parent_id is the comment that it answers.",
    comments,
    ("comment_id", "parent_id", "author", "text", "published_at", "first_seen_at"),
    personal=("comment_id", "parent_id", "author"),
)
