from dataclasses import replace

import pytest

from nextpoll.errors import NextpollError
from nextpoll.focus.methods import create_learner
from nextpoll.focus.pages import PageContent
from nextpoll.focus.settings import FocusSettings
from nextpoll.focus.simulation import Run, breadth_first, score, simulate
from tests.support.topics import magazine

ROOT = "http://site.test"


def world(**options):
    made = magazine(**options)
    return made.pages(ROOT), made.seeds(ROOT), made.truth_at(ROOT)


def taught(site, seeds, **settings):
    learner = create_learner(FocusSettings(**settings), seeds, set())
    for page in site.values():
        learner.add_page(page)
    return learner


def test_score_counts_relevant_pages_that_were_never_fetched():
    truth = {"a": True, "b": True, "c": False, "d": True}

    result = score(Run(["a", "c", "b", "?"], {"a", "c", "?"}, judged=4, questions=1), truth)

    assert (result.precision, result.recall, result.harvest_rate) == (1 / 2, 1 / 3, 2 / 4)
    assert result.fetches_to_90 is None


@pytest.mark.parametrize("language", ["en", "de"])
def test_default_finds_a_clear_topic_early_and_hardly_asks(language):
    site, seeds, truth = world(size=450, language=language)

    result = score(simulate(site, seeds, truth, FocusSettings()), truth)

    assert (result.precision, result.recall) == (1, 1)
    assert result.questions <= result.judged / 20
    assert result.fetches < 0.7 * len(site)
    assert result.fetches_to_90 <= score(breadth_first(site, list(seeds)), truth).fetches_to_90 / 2


def test_default_learns_a_chapter_whose_text_gives_no_hint():
    site, _, _ = world(size=120)
    chapter = {url: number % 4 == 0 for number, url in enumerate(site)}
    site = {url: replace(page, parent=f"{ROOT}/part-{chapter[url]}") for url, page in site.items()}
    seeds = {url: chapter[url] for url in [*list(site)[:32:4], *list(site)[1:33:4]]}

    verdicts = taught(site, seeds).plan({}, 5).verdicts

    assert {url: verdict.relevant for url, verdict in verdicts.items()} == chapter


@pytest.mark.parametrize(("settings", "most"), [({}, 25), ({"max_questions": 4}, 4)])
def test_default_keeps_to_its_budget_when_the_labels_make_no_sense(settings, most):
    site, _, _ = world()
    truth = {url: number % 7 < 3 for number, url in enumerate(site)}
    seeds = dict(list(truth.items())[:16])

    assert simulate(site, seeds, truth, FocusSettings(**settings)).questions == most


def test_questions_are_about_unclear_pages_of_different_kinds_and_answers_rescore_others():
    site, seeds, _ = world()
    kinds = {"wasps": "wasp hornet sting nest paper venom", "mead": "mead brew barrel cask ale cup"}
    for kind, text in kinds.items():
        for number in range(6):
            url = f"{ROOT}/x{len(site)}"
            site[url] = PageContent(url, kind, kind, f"{text} honey {'word' * number}")
    learner = taught(site, seeds)

    before = learner.plan({}, 3)
    asked = {site[question.url].title: question.url for question in before.questions}
    after = learner.plan({asked["wasps"]: True, asked["mead"]: False}, 2)

    assert "honey" in before.questions[0].towards
    for url, page in site.items():
        if page.title in kinds:
            assert after.verdicts[url].relevant == (page.title == "wasps")
    assert learner.plan({}, 3) == before, "taking the answers back restores the plan"


@pytest.mark.parametrize(("tunnel", "reached"), [(1, False), (2, True)])
def test_default_tunnels_through_as_many_irrelevant_pages_as_it_may(tunnel, reached):
    site, seeds, truth = world()
    site = {url: replace(page, links={}, lists=[]) for url, page in site.items()}
    way = [f"{ROOT}/{number}" for number in (0, 31, 32, 33)]
    for source, target in zip(way, way[1:], strict=False):  # noqa: RUF007
        site[source].links[target] = "more"

    run = simulate(site, seeds, truth, FocusSettings(tunnel=tunnel))

    assert (way[-1] in run.accepted) == reached


def test_default_goes_on_from_the_irrelevant_seeds_when_the_relevant_are_dead_ends():
    site, seeds, truth = world()
    site |= {url: replace(site[url], links={}, lists=[]) for url in seeds if seeds[url]}

    assert score(simulate(site, seeds, truth, FocusSettings()), truth).recall == 1


def test_default_asks_whether_the_contents_page_of_the_topic_belongs_to_it():
    site, seeds, truth = world()
    contents, members = f"{ROOT}/contents", [url for url in site if truth[url]]
    site |= {url: replace(site[url], parent=contents) for url in members}
    text = " ".join(site[url].title for url in members)
    site[contents] = PageContent(contents, text=text, links=dict.fromkeys(members, ""))

    plan = taught(site, seeds).plan({}, 1)

    assert plan.verdicts[contents].probability > 0.9
    assert plan.questions[0].url == contents


@pytest.mark.parametrize("classifier", ["maxent", "bayes", "tree"])
def test_published_method_follows_only_relevant_pages(classifier):
    site, seeds, truth = world()

    run = simulate(site, seeds, truth, FocusSettings(method="published", classifier=classifier))

    assert set(run.fetched) == {*seeds, *(url for page in run.accepted for url in site[page].links)}
    assert score(run, truth).precision > 0.9


def test_published_method_asks_exactly_in_its_band():
    site, seeds, _ = world(mixed=20)

    plan = taught(site, seeds, method="published", band=(0.3, 0.8)).plan({}, 100)

    in_band = {url for url, each in plan.verdicts.items() if 0.3 <= each.probability <= 0.8}
    assert {question.url for question in plan.questions} == in_band - seeds.keys() != set()
    assert all(each.relevant == (each.probability > 0.8) for each in plan.verdicts.values())


def test_a_copy_is_dropped_by_the_published_method_and_marked_by_the_default():
    site, seeds, _ = world()
    site[f"{ROOT}/copy"] = replace(site[f"{ROOT}/30"], url=f"{ROOT}/copy")

    assert f"{ROOT}/copy" not in taught(site, seeds, method="published").plan({}, 1).verdicts
    verdicts = taught(site, seeds).plan({}, 1).verdicts
    assert verdicts[f"{ROOT}/copy"] == verdicts[f"{ROOT}/30"]._replace(duplicate_of=f"{ROOT}/30")


@pytest.mark.parametrize("method", ["default", "published"])
def test_stop_rule_saved_examples_and_empty_pages(method):
    site, seeds, truth = world()
    settings = FocusSettings(method=method)

    few = simulate(site, seeds, truth, FocusSettings(method=method, max_relevant=12))
    assert len(few.accepted) == 12

    examples = [(site[url], label) for url, label in seeds.items()]
    reused = simulate(site, {f"{ROOT}/60": True}, truth, settings, examples)
    assert score(reused, truth).recall > 0.9

    blank = {url: PageContent(url) for url in (f"{ROOT}/a", f"{ROOT}/b")}
    labels = dict(zip(blank, (True, False), strict=True))
    assert simulate(blank, labels, labels, settings).accepted == {f"{ROOT}/a"}


def test_band_must_be_two_probabilities_in_order():
    with pytest.raises(NextpollError, match="is no band"):
        FocusSettings(band=(0.9, 0.1))
