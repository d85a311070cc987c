"""What the three sampling spiders share: when to resume, when to re-crawl, and how to end."""

from collections.abc import Mapping
from typing import Any

import xxhash

from nextpoll.crawling.outcomes import CrawlKind, Ending, Reason
from nextpoll.errors import NextpollError
from scrapers.crawling.arguments import SampleArguments
from scrapers.crawling.spider import CrawlSpider
from warehouse.crawling.crawls import Crawl, clear_crawl
from warehouse.crawling.results import has_seen_a_page, seed_problems

# With other values of these, the frontier would not have come out as it is.
_ROUTE = {"seeds", "scope", "max_depth", "seed", "walkers", "allow_private"}


class SampleSpider(CrawlSpider[SampleArguments]):
    kind = CrawlKind.CRAWL
    arguments_model = SampleArguments

    async def sample(self) -> Ending:
        raise NotImplementedError

    def chance(self, about: str) -> float:
        """A number in [0, 1) that depends only on the seed, so a resumed run draws the same."""
        return (xxhash.xxh3_64_intdigest(about.encode(), self.arguments.seed) >> 32) / 2**32

    def starts_new_pass(self, earlier: Crawl) -> bool:
        now, before = self.arguments, SampleArguments.model_validate(earlier.arguments)
        with self.workspace.database.write() as connection:
            if now.restart or not has_seen_a_page(connection, earlier.key):
                clear_crawl(connection, earlier.key)
                return True
        if now.strategy != before.strategy or not set(before.seeds) <= set(now.seeds):
            raise NextpollError(
                f"The crawl {now.name!r} already holds a {before.strategy} sample from "
                f"{before.seeds[0]}{' and others' if before.seeds[1:] else ''}. Choose another "
                "--name, or pass --restart to replace it."
            )
        if now.model_dump(include=_ROUTE) != before.model_dump(include=_ROUTE):
            return True
        if earlier.ending is None:
            self.say(f"Resuming the crawl {now.name!r}.")
            return False
        # A first pass that ran into a limit goes on when the limit is raised.
        raised = {
            Ending.MAX_PAGES: (now.max_pages or float("inf")) > (before.max_pages or 0),
            Ending.MAX_STEPS: now.steps > before.steps,
        }
        return earlier.pass_number > 1 or not raised.get(Ending(earlier.ending), False)

    async def run(self) -> Mapping[str, Any]:
        result = await super().run()
        with self.workspace.database.read() as connection:
            problems = seed_problems(connection, self.crawl_key)
            if not has_seen_a_page(connection, self.crawl_key):
                raise NextpollError(
                    f"No page could be fetched. {'; '.join(problems) or 'No seed is a page'}. "
                    "Check the address, or start from another."
                )
        for problem in problems:
            self.warn(f"A seed gave no page. {problem}.")
        if given_up := result["not_fetched"].get(Reason.HOST_FAILING):
            self.warn(
                f"{given_up:,} URLs were given up because their hosts stopped answering, so the "
                "sample is incomplete. Run the crawl again later."
            )
        return result

    async def crawl(self) -> Ending:
        if self.pass_number == 1:
            return await self.sample()
        if "ending" not in self.checkpoint:
            self.checkpoint["ending"] = await self.sample()
        await self._check_unreached_pages()
        return Ending(self.checkpoint["ending"])

    async def _check_unreached_pages(self) -> None:
        """A page that is deleted loses its links too, so only asking shows that it is gone."""
        self.following = False
        last, left = self.checkpoint.get("checked", (-1, self.arguments.max_pages or 2**62))
        while left > 0:
            with self.workspace.database.read() as connection:
                entries = self.frontier.unvisited_pages(
                    connection, last, min(left, self.batch_size)
                )
            if not entries:
                return
            self.checkpoint["checked"] = last, left
            visits = await self.visit(each for each in entries if each.url in self.admission.scope)
            self.rescore({visit.redirect_url: None for visit in visits if visit.redirect_url})
            last, left = entries[-1].number, left - len(entries)
