from warehouse.post_exports import per_post
from warehouse.tables.posts import reposts

EXPORT = per_post(
    "One row per repost or quote of a post.",
    reposts,
    ("repost_id", "author", "published_at", "first_seen_at"),
    personal=("repost_id", "author"),
)
