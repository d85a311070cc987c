from warehouse.exports import Kind
from warehouse.post_exports import per_post
from warehouse.tables.posts import reaction_counts

EXPORT = per_post(
    "One row per post and kind of reaction, with the latest count.",
    reaction_counts,
    {"kind": Kind.TEXT, "count": Kind.INTEGER, "observed_at": Kind.TIME},
)
