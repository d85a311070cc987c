from warehouse.post_exports import per_post
from warehouse.tables.feeds import articles

EXPORT = per_post(
    "One row per post whose article is wanted: whether it is stored, and why not.",
    articles,
    ("state", "reason", "tried_at", "requests"),
    personal=("reason",),
)
