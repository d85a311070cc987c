from warehouse.post_exports import per_post
from warehouse.tables.feeds import post_versions

EXPORT = per_post(
    "One row per version of an edited post, the first included.",
    post_versions,
    ("seen_at", "title", "text"),
)
