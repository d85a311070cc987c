from warehouse.post_exports import per_post
from warehouse.tables.posts import reaction_counts

EXPORT = per_post(
    "One row per post and kind of reaction, with the latest count.",
    reaction_counts,
    ("kind", "count", "observed_at"),
)
