"""One round of a focused crawl: it fetches and learns until only questions are left."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from nextpoll.crawling.outcomes import LIVE_OUTCOMES, CrawlKind, Ending, UrlState
from nextpoll.crawling.visits import FrontierEntry, Visit, why_no_page
from nextpoll.errors import NextpollError
from nextpoll.focus.learner import Answers, Learner, NextRound, Verdict, questions_at_once
from nextpoll.focus.methods import create_learner
from nextpoll.focus.pages import PageContent, read_page
from nextpoll.focus.seeds import CLASS_NAMES, landed_seeds, landing_of
from scrapers.crawling.spider import CrawlSpider, NoPageError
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
    """Fetches what its learner picks among the links that the base has admitted and queued."""

    name = "focus"
    kind = CrawlKind.TOPIC
    arguments_model = FocusArguments
    keeps_text = True

    _learner: Learner
    _has_new_limits = False
    _is_asking = False
    _has_failures = _was_answered = False
    _found = 0

    def replaces(self, connection: Connection, earlier: Crawl) -> bool:
        return self.arguments.restart or not questions.progress_of(connection, earlier.key).judged

    async def try_seeds(self) -> None:
        seeds = self.arguments.seeds
        ends = dict(
            zip(seeds, await asyncio.gather(*map(self.visitor.preview, seeds)), strict=True)
        )
        failed = [end for end in ends.values() if end.outcome not in LIVE_OUTCOMES]
        landings = {seed: end.url for seed, end in ends.items() if end.outcome in LIVE_OUTCOMES}
        problems = [why_no_page(end.url, end.detail, end.outcome, end.status) for end in failed]
        self._labels_of(landings, problems[:3], NextpollError)

    def clear(self, connection: Connection) -> None:
        topics.clear_topic(connection, self.crawl_key)

    def starts_new_pass(self, earlier: Crawl) -> bool:
        before, now = earlier.arguments, self.arguments
        if set(before["relevant"]).isdisjoint(now.relevant):
            raise NextpollError(
                f"The topic {now.name!r} was started from other relevant pages, such as "
                f"{before['relevant'][0]}. Choose another --name, or pass --restart to replace "
                "its pages and answers."
            )
        if (before["method"], before["classifier"]) != (now.method, now.classifier):
            raise NextpollError(
                f"The topic {now.name!r} was started with --method {before['method']} "
                f"--classifier {before['classifier']}. Give those again, choose another --name, "
                "or pass --restart to replace its pages and answers."
            )
        self._has_new_limits = (before["scope"], before["max_depth"]) != (now.scope, now.max_depth)
        return False

    async def make(self, visit: Visit) -> Visit:
        visit = await super().make(visit)
        self._has_failures |= visit.may_succeed_later
        self._was_answered |= bool(visit.status) and not visit.may_succeed_later
        if visit.document and visit.outcome in LIVE_OUTCOMES:
            size = len(visit.document.html)
            self._contents[visit.url] = await self.parsed(
                size, read_page, visit.url, visit.document
            )
        return visit

    def on_visits(self, connection: Connection, visits: Sequence[Visit]) -> None:
        live = [visit for visit in visits if visit.document and visit.outcome in LIVE_OUTCOMES]
        pages = {visit.entry.number: self._contents[visit.url] for visit in live}
        topics.store_pages(connection, self.crawl_key, pages)
        for visit in visits:
            self._queued.discard(visit.url)
            targets = (self.frontier[url] for url in visit.targets)
            self._queued.update(each.url for each in targets if each.state == UrlState.QUEUED)

    def progress(self, message: str) -> None:
        if not self._is_asking:  # It would land in the middle of the prompt.
            super().progress(
                f"{message} {self._found:,} look relevant." if self._found else message
            )

    async def run(self) -> Mapping[str, Any]:
        result = await super().run()
        return {**result, **asdict(await self.writer.read(questions.progress_of, self.crawl_key))}

    async def crawl(self) -> Ending:
        await self._resume()
        while True:
            plan = await self._plan()
            if plan.questions and self.arguments.answers is not None:
                await self._answer_from_file(plan, self.arguments.answers)
            elif plan.urls:
                await self._fetch_plan(plan)
            elif not await self._gets_new_answers(plan):
                break
        if self._has_failures and not self._was_answered:
            await super().try_seeds()  # Tells a site that is down from one with broken pages.
        if self._unanswered:
            self.warn(
                f"The file has no answer for {len(self._unanswered):,} of the pages asked about, "
                f"such as {self._unanswered[0]}. The model decided those."
            )
        return Ending.EXHAUSTED if self.pages_left > 0 else Ending.MAX_PAGES

    async def _resume(self) -> None:
        self._contents: dict[str, PageContent] = {}
        self._numbers: dict[str, int] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._unanswered: list[str] = []
        await self.write(self._reopen)
        seeds = await self._fetch_seeds()
        await asyncio.to_thread(self._create_learner, seeds)

    def _reopen(self) -> None:
        with self.writing() as connection:
            questions.set_attended(connection, self.crawl_key, self.arguments.wait)
            if self._has_new_limits:
                links = topics.links_subject_to_limits(connection, self.crawl_key)
                # Held back and queued again, each is put to the new scope and depth.
                self.rescore(dict.fromkeys(links))
                self.rescore(dict.fromkeys(links, 0.0))
                self.frontier.save(connection)
            self.checkpoint["waiting"] = False
            self._queued = topics.queued_urls(connection, self.crawl_key)
            self._moved = topics.redirects(connection, self.crawl_key)

    def _create_learner(self, seeds: Mapping[str, bool]) -> None:
        self._learner = create_learner(self.arguments, seeds, self._queued)
        for page, relevant in topics.read_model(self.workspace.artifacts, self.arguments.model):
            self._learner.add_example(page, relevant)
        for url, target in self._moved.items():
            self._learner.add_redirect(url, target)

    async def _fetch_seeds(self) -> dict[str, bool]:
        """Return the label of each seed's page. A seed that gave none last time is tried again."""
        listed, key, read = self.arguments.seeds, self.crawl_key, self.writer.read
        numbers = await read(topics.page_numbers, key)
        ends = dict.fromkeys(landing_of(seed, self._moved) for seed in listed)
        entries = await self.write(self.enqueue, ends)
        await self._fetch([entry for entry in entries if entry.url not in numbers])
        numbers, problems = await read(topics.page_numbers, key), await read(seed_problems, key)
        self.pages_fetched = await read(count_pages, key)  # A seed tried again is still one page.
        landings = {seed: landing_of(seed, self._moved) for seed in listed}
        landings = {seed: url for seed, url in landings.items() if url in numbers}
        seeds = self._labels_of(landings, problems, NoPageError)
        if missing := len(listed) - len(landings):
            cause = "; ".join(problems)
            self.warn(f"{missing} of {len(listed)} seeds gave no page and are left out. {cause}.")
        labels = {numbers[url]: relevant for url, relevant in seeds.items()}
        await self.writer.write(topics.store_seeds, key, labels)
        return seeds

    def _labels_of(
        self, landings: Mapping[str, str], problems: list[str], error: type[NextpollError]
    ) -> dict[str, bool]:
        """Label the pages that the seeds lead to, or fail if they are not enough to learn from."""
        arguments = self.arguments
        listed = {seed: seed in arguments.relevant for seed in arguments.seeds}
        seeds = landed_seeds(listed, landings)
        for relevant, kind in CLASS_NAMES.items():
            if relevant not in seeds.values() and (relevant or not arguments.model):
                raise error(
                    f"None of the {kind} seeds could be fetched, and learning needs both kinds. "
                    f"{'; '.join(problems)}. Check the addresses, or list other pages."
                )
        return seeds

    async def _fetch(self, entries: list[FrontierEntry]) -> dict[str, str]:
        """Fetch the entries, follow their redirects to the end, and return those."""
        moved: dict[str, str] = {}
        while entries:
            visits = await self.visit(entries[:_SLICE])
            self._contents.clear()
            hops = {visit.url: visit.redirect_url for visit in visits if visit.redirect_url}
            targets = await self.write(self.take, hops.values()) if hops else []
            entries = list({entry.url: entry for entry in [*entries[_SLICE:], *targets]}.values())
            moved |= hops
        self._moved |= moved
        return moved

    async def _plan(self) -> NextRound:
        """Learn from the pages and answers in the warehouse, and store what follows."""
        revision, answers = await self.writer.read(self._catch_up)
        if self.pages_left <= 0:
            self._queued.clear()
        from_file = self.arguments.answers is not None
        most = questions_at_once(answers) if from_file else QUESTIONS_ON_OFFER
        plan = await asyncio.to_thread(self._learner.plan, answers, most)
        # Under an answer, the model's own verdict stays stored, in case the answer is taken back.
        changed = {
            url: verdict
            for url, verdict in plan.verdicts.items()
            if answers.get(url) is None and verdict != self._verdicts.get(url)
        }
        await self.write(self._store_plan, plan, changed, revision)
        self._verdicts |= plan.verdicts
        self._found = sum(verdict.relevant for verdict in self._verdicts.values())
        self._is_asking = self.arguments.wait and bool(plan.questions)
        return plan

    def _catch_up(self, connection: Connection) -> tuple[int, Answers]:
        """Tell the learner of the new pages, and return the answers with their revision."""
        key = self.crawl_key
        for number, page, earlier in topics.stored_pages(connection, key, len(self._numbers)):
            self._learner.add_page(page, earlier)
            self._numbers[page.url] = number
        return questions.answers_revision(connection, key), questions.stored_answers(
            connection, key
        )

    def _store_plan(self, plan: NextRound, verdicts: Mapping[str, Verdict], revision: int) -> None:
        key, numbers = self.crawl_key, self._numbers
        with self.writing() as connection:
            topics.store_verdicts(connection, key, {numbers[u]: v for u, v in verdicts.items()})
            topics.store_questions(connection, key, {numbers[q.url]: q for q in plan.questions})
            self.checkpoint |= {"learnt": revision, "waiting": not plan.urls}

    async def _answer_from_file(self, plan: NextRound, known: Mapping[str, bool]) -> None:
        by_page = {landing_of(url, self._moved): said for url, said in known.items()}
        for url in (question.url for question in plan.questions):
            if (answer := known.get(url, by_page.get(url))) is None:
                self._unanswered.append(url)
            about = self.crawl_key, self._numbers[url]
            await self.writer.write(questions.store_answer, *about, answer, int(time.time()))

    async def _fetch_plan(self, plan: NextRound) -> None:
        for start in range(0, len(plan.urls), _SLICE):
            urls = plan.urls[start : start + _SLICE][: self.pages_left]
            self._queued.difference_update(urls)
            for url, target in (await self._fetch(await self.write(self.take, urls))).items():
                self._learner.add_redirect(url, target)
            if self.pages_left <= 0 or await self._has_new_answers():
                return

    async def _has_new_answers(self) -> bool:
        revision = await self.writer.read(questions.answers_revision, self.crawl_key)
        return bool(revision != self.checkpoint["learnt"])

    async def _gets_new_answers(self, plan: NextRound) -> bool:
        """Say whether answers come, waiting while there are questions and somebody to answer."""
        while not await self._has_new_answers():
            is_attended = await self.writer.read(questions.is_attended, self.crawl_key)
            if not (plan.questions and is_attended):
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True
