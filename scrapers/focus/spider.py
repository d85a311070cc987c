"""One round of a focused crawl: it fetches and learns until only questions are left."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, CrawlKind, Ending, UrlState
from nextpoll.crawling.visits import FrontierEntry, Visit
from nextpoll.errors import NextpollError
from nextpoll.focus.learner import Learner, NextRound, Verdict, questions_at_once
from nextpoll.focus.methods import create_learner
from nextpoll.focus.pages import read_page
from nextpoll.focus.seeds import CLASS_NAMES, landed_seeds, landing_of
from scrapers.crawling.spider import CrawlSpider
from scrapers.focus.arguments import FocusArguments
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.results import count_pages, seed_problems
from warehouse.database import Connection
from warehouse.focus import questions, topics

QUESTIONS_ON_OFFER = 5
# New answers are noticed after each slice of a plan's URLs.
_SLICE = 16
_POLL_SECONDS = 0.2


class FocusSpider(CrawlSpider[FocusArguments]):
    """The base admits and queues links; the learner picks among those that are queued."""

    name = "focus"
    kind = CrawlKind.TOPIC
    arguments_model = FocusArguments
    keeps_text = True

    _learner: Learner
    _has_new_limits = False
    _is_asking = False

    def starts_new_pass(self, earlier: Crawl) -> bool:
        before, now = earlier.arguments, self.arguments
        with self.workspace.database.write() as connection:
            if now.restart or not questions.progress_of(connection, earlier.key).judged:
                topics.clear_topic(connection, earlier.key)
                return True
        if set(before["relevant"]).isdisjoint(now.relevant):
            raise NextpollError(
                f"The topic {now.name!r} was started from other relevant pages, such as "
                f"{before['relevant'][0]}. Choose another --name, or pass --restart to delete "
                "its pages and answers."
            )
        if (before["method"], before["classifier"]) != (now.method, now.classifier):
            raise NextpollError(
                f"The topic {now.name!r} was started with --method {before['method']} "
                f"--classifier {before['classifier']}. Give those again, choose another --name, "
                "or pass --restart to delete its pages and answers."
            )
        self._has_new_limits = (before["scope"], before["max_depth"]) != (now.scope, now.max_depth)
        return False

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        pages = {
            visit.entry.number: read_page(visit.url, visit.document)
            for visit in visits
            if visit.document and visit.outcome in LIVE_OUTCOMES
        }
        topics.store_pages(connection, self.crawl_key, pages)
        for visit in visits:
            self._queued.discard(visit.url)
            targets = (self.frontier[url] for url in visit.targets)
            self._queued.update(each.url for each in targets if each.state == UrlState.QUEUED)

    def progress(self, message: str) -> None:
        if not self._is_asking:  # It would land in the middle of the prompt.
            found = sum(verdict.relevant for verdict in self._verdicts.values())
            super().progress(f"Fetched {self.pages_fetched:,} pages; {found:,} look relevant.")

    async def run(self) -> Mapping[str, Any]:
        result = await super().run()
        with self.workspace.database.read() as connection:
            return {**result, **asdict(questions.progress_of(connection, self.crawl_key))}

    async def crawl(self) -> Ending:
        await self._resume()
        while True:
            await asyncio.sleep(0)  # Lets Ctrl-C and the lease in, between one fit and the next.
            plan = self._plan()
            if plan.questions and self.arguments.answers is not None:
                self._answer_from_file(plan, self.arguments.answers)
            elif plan.urls:
                await self._fetch_plan(plan)
            elif not await self._gets_new_answers(plan):
                break
        if self._unanswered:
            self.warn(
                f"The file has no answer for {len(self._unanswered):,} of the pages asked about, "
                f"such as {self._unanswered[0]}. The model decided those."
            )
        return Ending.EXHAUSTED if self.pages_left > 0 else Ending.MAX_PAGES

    async def _resume(self) -> None:
        examples = topics.read_model(self.workspace.artifacts, self.arguments.model)
        with self.writing() as connection:
            questions.set_attended(connection, self.crawl_key, self.arguments.wait)
            if self._has_new_limits:
                links = topics.links_subject_to_limits(connection, self.crawl_key)
                # Held back and queued again, each is put to the new scope and depth.
                self.rescore(dict.fromkeys(links))
                self.rescore(dict.fromkeys(links, 0.0))
        with self.writing() as connection:
            self.checkpoint["waiting"] = False
            self._queued = topics.reopen_frontier(connection, self.crawl_key)
            self._moved = topics.redirects(connection, self.crawl_key)
        self._numbers: dict[str, int] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._unanswered: list[str] = []
        seeds = await self._fetch_seeds()
        self._learner = create_learner(self.arguments, seeds, self._queued)
        for page, relevant in examples:
            self._learner.add_example(page, relevant)
        for url, target in self._moved.items():
            self._learner.add_redirect(url, target)

    async def _fetch_seeds(self) -> dict[str, bool]:
        """The label of each seed's page. A seed that gave none last time is tried again."""
        arguments = self.arguments
        with self.workspace.database.read() as connection:
            numbers = topics.page_numbers(connection, self.crawl_key)
        ends = [landing_of(seed, self._moved) for seed in arguments.seeds]
        entries = self.enqueue(dict.fromkeys(ends))
        await self._fetch([entry for entry in entries if entry.url not in numbers])
        with self.workspace.database.read() as connection:
            numbers = topics.page_numbers(connection, self.crawl_key)
            problems = seed_problems(connection, self.crawl_key)
            # A seed that was tried again is still one page.
            self.pages_fetched = count_pages(connection, self.crawl_key)
        landings = {seed: landing_of(seed, self._moved) for seed in arguments.seeds}
        landings = {seed: url for seed, url in landings.items() if url in numbers}
        listed = dict.fromkeys(arguments.relevant, True) | dict.fromkeys(
            arguments.irrelevant, False
        )
        seeds = landed_seeds(listed, landings)
        cause = "; ".join(problems)
        for relevant, kind in CLASS_NAMES.items():
            if relevant not in seeds.values() and (relevant or not arguments.model):
                raise NextpollError(
                    f"None of the {kind} seeds could be fetched, and learning needs both kinds. "
                    f"{cause}. Check the addresses, or list other pages."
                )
        if missing := len(listed) - len(landings):
            self.warn(f"{missing} of {len(listed)} seeds gave no page and are left out. {cause}.")
        with self.writing() as connection:
            labels = {numbers[url]: relevant for url, relevant in seeds.items()}
            topics.store_seeds(connection, self.crawl_key, labels)
        return seeds

    async def _fetch(self, entries: list[FrontierEntry]) -> dict[str, str]:
        """Follows redirects to their end, and returns them."""
        moved: dict[str, str] = {}
        while entries:
            visits = await self.visit(entries[:_SLICE])
            hops = {visit.url: visit.redirect_url for visit in visits if visit.redirect_url}
            rest = [*entries[_SLICE:], *self.take(hops.values())]
            entries = list({entry.url: entry for entry in rest}.values())
            moved |= hops
        self._moved |= moved
        return moved

    def _plan(self) -> NextRound:
        """Learn from the pages and answers in the warehouse, and store what follows."""
        key = self.crawl_key
        with self.workspace.database.read() as connection:
            revision = questions.answers_revision(connection, key)
            answers = questions.stored_answers(connection, key)
            for number, page, earlier in topics.stored_pages(connection, key, len(self._numbers)):
                self._numbers[page.url] = number
                self._learner.add_page(page, earlier)
        if self.pages_left <= 0:
            self._queued.clear()
        from_file = self.arguments.answers is not None
        plan = self._learner.plan(
            answers, questions_at_once(answers) if from_file else QUESTIONS_ON_OFFER
        )
        numbers = self._numbers
        changed = {url: new for url, new in plan.verdicts.items() if new != self._verdicts.get(url)}
        self._verdicts |= changed
        with self.writing() as connection:
            topics.store_verdicts(connection, key, {numbers[url]: changed[url] for url in changed})
            topics.store_questions(connection, key, {numbers[q.url]: q for q in plan.questions})
            self.checkpoint |= {"learnt": revision, "waiting": not plan.urls}
        self._is_asking = self.arguments.wait and bool(plan.questions)
        return plan

    def _answer_from_file(self, plan: NextRound, known: Mapping[str, bool]) -> None:
        by_page = {landing_of(url, self._moved): said for url, said in known.items()}
        with self.writing() as connection:
            for url in (question.url for question in plan.questions):
                answer = known.get(url, by_page.get(url))
                if answer is None:
                    self._unanswered.append(url)
                number = self._numbers[url]
                questions.store_answer(connection, self.crawl_key, number, answer, int(time.time()))

    async def _fetch_plan(self, plan: NextRound) -> None:
        for start in range(0, len(plan.urls), _SLICE):
            urls = plan.urls[start : start + _SLICE][: self.pages_left]
            self._queued.difference_update(urls)
            for url, target in (await self._fetch(self.take(urls))).items():
                self._learner.add_redirect(url, target)
            if self.pages_left <= 0 or self._has_new_answers():
                return

    def _has_new_answers(self) -> bool:
        with self.workspace.database.read() as connection:
            revision = questions.answers_revision(connection, self.crawl_key)
        return bool(revision != self.checkpoint["learnt"])

    async def _gets_new_answers(self, plan: NextRound) -> bool:
        """Waits for them only while there are questions, and somebody to answer."""
        while not self._has_new_answers():
            with self.workspace.database.read() as connection:
                if not (plan.questions and questions.is_attended(connection, self.crawl_key)):
                    return False
            await asyncio.sleep(_POLL_SECONDS)
        return True
