"""Decides with which settings a dataset is grouped, and when its trees are made again."""

import json
from collections.abc import Mapping
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.settings import GroupingSettings, StorySettings
from nextpoll.stories.grouper import FORMAT

MAX_POSTS_IN_FULL_MODE = 3_000_000
# Late posts are worth a new start once they are this share of what is grouped. The work that is
# done twice then stays proportional to the posts.
_LATE_SHARE = 0.25


def chosen_settings(settings: StorySettings, choices: Mapping[str, Any]) -> GroupingSettings:
    configured = settings.model_dump(include=set(GroupingSettings.model_fields))
    return GroupingSettings.model_validate({**configured, **choices})


def recipe(settings: GroupingSettings, fingerprint: int | None) -> str:
    """Describe all that trees depend on. Those of another recipe have to be made again.

    A sentence model counts by the ``fingerprint`` of its files, and not by where they are.
    """
    described = settings.model_dump(exclude={"model"})
    model = {} if fingerprint is None else {"model": fingerprint}
    return json.dumps({"format": FORMAT, **described, **model}, sort_keys=True)


def is_worth_regrouping(grouped: int, late: int, limit: int) -> bool:
    """Say whether to start over for ``late`` posts, which belong before some grouped ones."""
    return bool(late and limit) and (grouped <= limit or late >= _LATE_SHARE * grouped)


def check_size(settings: GroupingSettings, dataset: str, posts: int) -> None:
    if settings.mode == "full" and posts > MAX_POSTS_IN_FULL_MODE:
        raise NextpollError(
            f"Full mode keeps every post in memory, and takes at most "
            f"{MAX_POSTS_IN_FULL_MODE:,}; {dataset!r} has {posts:,}. Use --mode partial."
        )
