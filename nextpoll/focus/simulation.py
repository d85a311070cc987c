"""Runs a focused crawl over pages held in memory, with known answers in place of the user."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from nextpoll.focus.learner import Verdict, questions_at_once
from nextpoll.focus.methods import create_learner
from nextpoll.focus.pages import PageContent
from nextpoll.focus.settings import FocusSettings


@dataclass(frozen=True)
class Run:
    """A simulated crawl: what it ``fetched``, in order, and what it ``accepted`` as relevant."""

    fetched: list[str]
    accepted: set[str]
    judged: int
    questions: int


@dataclass(frozen=True)
class Score:
    precision: float
    # Of all relevant pages, fetched or not.
    recall: float
    questions: int
    judged: int
    fetches: int
    # The share of fetches that gave a relevant page.
    harvest_rate: float
    # The fetches after which nine in ten relevant pages had been fetched, if that happened.
    fetches_to_90: int | None


def simulate(
    site: Mapping[str, PageContent],
    seeds: Mapping[str, bool],
    truth: Mapping[str, bool],
    settings: FocusSettings,
    examples: Sequence[tuple[PageContent, bool]] = (),
    redirects: Mapping[str, str] | None = None,
) -> Run:
    """Crawl the pages of ``site``. A question that ``truth`` cannot answer is skipped."""
    moved = redirects or {}
    frontier = {*site, *moved}
    learner = create_learner(settings, seeds, frontier)
    for page, relevant in examples:
        learner.add_example(page, relevant)
    answers: dict[str, bool | None] = {}
    verdicts: dict[str, Verdict] = {}
    fetched: list[str] = []
    batch = list(seeds)
    while batch:
        for url in batch:
            while url in frontier:
                frontier.remove(url)
                if url in moved:
                    learner.add_redirect(url, moved[url])
                    url = moved[url]
                else:
                    fetched.append(url)
                    learner.add_page(site[url])
        while True:
            plan = learner.plan(answers, questions_at_once(answers))
            verdicts |= plan.verdicts
            if not plan.questions:
                break
            answers |= {question.url: truth.get(question.url) for question in plan.questions}
        batch = plan.urls
    labels = {url: said for url, said in {**answers, **seeds}.items() if said is not None}
    accepted = {url for url, verdict in verdicts.items() if labels.get(url, verdict.relevant)}
    return Run(fetched, accepted, len(verdicts), len(answers))


def breadth_first(site: Mapping[str, PageContent], starts: Sequence[str]) -> Run:
    """Simulate an unfocused crawl, which takes every page."""
    order, seen = list(starts), set(starts)
    for url in order:
        fresh = [link for link in site[url].links if link in site and link not in seen]
        order += fresh
        seen.update(fresh)
    return Run(order, seen, len(order), 0)


def score(run: Run, truth: Mapping[str, bool]) -> Score:
    """Score a run. A page that ``truth`` lacks is a fetch, and neither right nor wrong."""
    relevant = {url for url, said in truth.items() if said}
    right = len(run.accepted & relevant)
    found = list(accumulate(int(url in relevant) for url in run.fetched))
    enough = math.ceil(0.9 * len(relevant))
    return Score(
        precision=right / max(1, len(run.accepted & truth.keys())),
        recall=right / len(relevant),
        questions=run.questions,
        judged=run.judged,
        fetches=len(run.fetched),
        harvest_rate=found[-1] / len(run.fetched),
        fetches_to_90=found.index(enough) + 1 if enough in found else None,
    )
