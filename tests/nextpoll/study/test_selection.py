import numpy as np
import polars as pl
import pytest

from nextpoll.scheduling.policies.static import fixed
from nextpoll.study.cohort import Study, StudySettings
from nextpoll.study.report.strategies import verdict
from nextpoll.study.selection import evaluation
from nextpoll.study.selection.classifiers import MAIN_MODEL, classify
from nextpoll.study.selection.features import FEATURE_GROUPS, feed_features, time_features
from nextpoll.study.selection.labels import ALGORITHMS, optimum_labels
from nextpoll.study.selection.loss_selector import spending_price
from nextpoll.study.selection.planning import SELECTOR, decide
from nextpoll.study.selection.strategies import BEST_SINGLE, CLASSIFIER, compare
from nextpoll.times import DAY, HOUR
from tests.support.histories import START


@pytest.fixture(scope="module")
def posts():
    """Two kinds of feed that want different algorithms: clockwork, and rare bursts."""
    random = np.random.default_rng(0)
    frames = []
    for number in range(60):
        if number % 2:
            times = np.arange(90) * int(random.integers(2 * HOUR, 3 * HOUR))
        else:
            starts = np.cumsum(random.integers(3 * DAY, 9 * DAY, size=15))
            times = np.sort((starts[:, None] + random.integers(6 * HOUR, size=(15, 6))).ravel())
        texts = [f"kind{number % 2} post{index}" for index in range(90)]
        frames.append(pl.DataFrame({"feed_id": f"f{number}", "time": START + times, "text": texts}))
    return pl.concat(frames)


@pytest.fixture(scope="module")
def study(posts):
    return Study.of(posts, StudySettings())


@pytest.fixture(scope="module")
def features(study, posts):
    return feed_features(study, posts, lambda: [posts["text"]])


def replays(study, policies):
    return [pl.concat(part) for part in zip(*map(study.replayed, policies), strict=True)]


def test_features_of_a_feed_that_posts_daily_at_half_past_nine():
    features = time_features(START + np.arange(70) * DAY + 9 * HOUR + 1800)
    ends = np.cumsum(list(FEATURE_GROUPS.values()))
    groups = dict(zip(FEATURE_GROUPS, np.split(features, ends[:-1]), strict=True))

    assert len(features) == ends[-1] == 830
    assert groups["share by hour of the day"][9] == pytest.approx(1)
    assert groups["share by minute of the hour"][30] == 1
    assert groups["gap statistics"][:5].tolist() == [DAY, 0, 0, 69, 0]
    assert groups["cumulative gap histogram"][22:25].tolist() == [0, 1, 1]
    assert groups["posts per week"].tolist() == [7] * 10 + [0] * 42
    assert groups["posts per day"].tolist() == [1] * 30


def test_forward_features_know_nothing_of_the_later_half(posts, features):
    late = pl.int_range(pl.len()).over("feed_id") >= 45
    changed = posts.with_columns(
        time=pl.col("time") + late * 12_345, text=pl.when(late).then(pl.lit("x")).otherwise("text")
    )

    other = feed_features(Study.of(changed, StudySettings()), changed, lambda: [changed["text"]])

    assert other.filter(protocol="forward").equals(features.filter(protocol="forward"))
    assert not other.filter(protocol="published").equals(features.filter(protocol="published"))


def test_ties_go_to_the_earlier_algorithm():
    rows = [("a", "base", "forward", name, 60.0, 1.0) for name in reversed(ALGORITHMS)]
    columns = ["feed_id", "set", "protocol", "policy", "median_delay_seconds", "median_rpe"]

    assert optimum_labels(pl.DataFrame(rows, columns, orient="row"))["label"][0] == "ttl-0.1"


def test_classifiers_learn_planted_kinds_and_the_verdict_follows_the_figures(study, features):
    feeds, summaries = replays(study, study.twelve)
    labels = optimum_labels(feeds)

    predictions = classify(features, labels, seed=0).table
    comparison = compare(study, summaries, labels, predictions)

    assert len(evaluation.overview(predictions)) == 8
    assert set(predictions["feed_id"]) == set(study.holdout.feed_ids)
    assert comparison.row("Optimum", "forward")["mean_feed_quality"] == pytest.approx(1)
    assert comparison.row(CLASSIFIER, "forward")["gain"] > 0.1
    assert "classifier's choice beats" in verdict(comparison)

    wrong = compare(
        study, summaries, labels, predictions.with_columns(predicted=pl.lit("static-7d"))
    )
    single = wrong.row(BEST_SINGLE, "forward")["algorithm"]
    assert f"the best single one is {single}. The classifier does not win" in verdict(wrong)


def test_evaluation_of_known_predictions():
    a, b, c = ALGORITHMS[:3]
    predictions = pl.DataFrame(
        {
            **dict.fromkeys(ALGORITHMS, 0.0),
            "model": MAIN_MODEL,
            "label": [a, a, b, c],
            "predicted": [a, b, b, a],
            a: [0.9, 0.4, 0.1, 0.5],
            b: [0.1, 0.6, 0.9, 0.3],
            c: [0.0, 0.0, 0.0, 0.2],
        }
    )

    assert evaluation.top_k_accuracy(predictions)[:3].tolist() == [0.5, 0.75, 1]
    assert evaluation.confusion(predictions)[:3, :3].tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert evaluation.per_class(predictions).row(1) == (b, 0.5, 1, pytest.approx(2 / 3), 1)
    assert evaluation.roc_curves(predictions)[a][2] == 0.75


def test_the_loss_selector_wins_where_feeds_need_different_policies(study, features):
    # With a timer in the default's place, busy feeds want a faster one and quiet ones a slower.
    timers = [fixed("forecast", 4 * HOUR), fixed("fast", HOUR), fixed("slow", 6 * HOUR)]
    feeds, _ = replays(study, timers)
    ids = [*study.base.feed_ids, *study.holdout.feed_ids, "too-short"]

    decision = decide(study, {timer.name: timer for timer in timers}, feeds, features, ids)

    assert decision.strategy == SELECTOR
    assert [decision.plan.policy_for(id_).name for id_ in ("f1", "too-short", "new")] == [
        "fast",
        "forecast",
        "forecast",
    ]
    assert decision.expected["delay_ratio"] < 0.9


def test_a_smaller_budget_means_a_higher_price(study):
    timers = [fixed(f"every-{hours}", hours * HOUR) for hours in (1, 2, 4, 8, 24)]
    feeds = replays(study, timers)[0].filter(protocol="published")
    names = [timer.name for timer in timers]

    assert spending_price(feeds, names, 2) > 3 * spending_price(feeds, names, 12)
