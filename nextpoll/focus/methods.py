"""Creates the learner of a topic's method."""

from collections.abc import Container, Mapping

from nextpoll.focus.default import DefaultLearner
from nextpoll.focus.learner import Learner
from nextpoll.focus.settings import FocusSettings, Method


def create_learner(
    settings: FocusSettings, seeds: Mapping[str, bool], frontier: Container[str]
) -> Learner:
    if settings.method is Method.DEFAULT:
        return DefaultLearner(settings, seeds, frontier)
    from nextpoll.focus.published import PublishedLearner  # scikit-learn takes a second to load.

    return PublishedLearner(settings, seeds, frontier)
