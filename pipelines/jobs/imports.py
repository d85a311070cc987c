"""The job ``import_posts`` stores the posts of files."""

import dagster as dg

from assets.imports import imported_posts

import_posts = dg.define_asset_job(
    "import_posts",
    [imported_posts],
    description="Store the posts of files, or the built-in sample. Each post is stored once.",
)
