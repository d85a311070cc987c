"""Finds the assets that keep a copy of posts' text, which ``delete`` and ``expire`` must remove."""

from collections.abc import Sequence
from functools import cache

import dagster as dg

import assets


@cache
def text_copies() -> list[str]:
    found = dg.load_assets_from_package_module(assets)
    defined = [each for each in found if isinstance(each, dg.AssetsDefinition)]
    return holders_among([spec for each in defined for spec in each.specs])


def holders_among(specs: Sequence[dg.AssetSpec]) -> list[str]:
    """Name those whose metadata says ``holds_text``. All that ``posts`` leads to must say it."""
    reached = [spec for spec in specs if spec.key == dg.AssetKey("posts")]
    for spec in reached:
        if "holds_text" not in spec.metadata:
            raise dg.DagsterInvalidDefinitionError(
                f"{spec.key.to_user_string()} is derived from posts, so its metadata must say "
                "whether it keeps their text: holds_text is True or False."
            )
        children = [each for each in specs if spec.key in (dep.asset_key for dep in each.deps)]
        reached += [child for child in children if child not in reached]
    return [spec.key.path[-1] for spec in specs if spec.metadata.get("holds_text")]
