"""What the three sampling spiders share: when to resume, when to re-crawl, and how to end."""

import xxhash

from nextpoll.crawling.outcomes import CrawlKind, Ending
from nextpoll.errors import NextpollError
from scrapers.crawling.arguments import SampleArguments
from scrapers.crawling.spider import CrawlSpider
from warehouse.crawling.crawls import Crawl
from warehouse.crawling.results import seed_problems
from warehouse.database import Connection

# With other values of these, the frontier would not have come out as it is.
_ROUTE = {"seeds", "scope", "max_depth", "seed", "walkers", "allow_private"}


class SampleSpider(CrawlSpider[SampleArguments]):
    kind = CrawlKind.CRAWL
    arguments_model = SampleArguments

    async def sample(self) -> Ending:
        raise NotImplementedError

    def chance(self, about: str) -> float:
        """Draw a number in [0, 1) that depends only on the seed, as a resumed run would."""
        return (xxhash.xxh3_64_intdigest(about.encode(), self.arguments.seed) >> 32) / 2**32

    def replaces(self, connection: Connection, earlier: Crawl) -> bool:
        return self.arguments.restart or not self.holds_pages(connection)

    def starts_new_pass(self, earlier: Crawl) -> bool:
        now, before = self.arguments, SampleArguments.model_validate(earlier.arguments)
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

    async def crawl(self) -> Ending:
        ending = Ending(self.checkpoint.get("ending") or await self.sample())
        if self.pass_number > 1:
            self.checkpoint["ending"] = ending
            await self._check_unreached_pages()
        await self.require_a_page()
        for problem in await self.writer.read(seed_problems, self.crawl_key):
            self.warn(f"A seed gave no page. {problem}.")
        return ending

    async def _check_unreached_pages(self) -> None:
        """Ask for the pages that this pass met no link to. Only that shows if they are gone."""
        self.following = False
        last, left = -1, self.checkpoint.get("checked", (-1, self.arguments.max_pages or 2**62))[1]
        while left > 0 and (
            entries := await self.writer.read(
                self.frontier.unvisited_pages, last, min(left, self.batch_size)
            )
        ):
            self.checkpoint["checked"] = last, left
            visits = await self.visit(each for each in entries if each.url in self.admission.scope)
            targets = [visit.redirect_url for visit in visits if visit.redirect_url]
            await self.write(self.rescore, dict.fromkeys(targets))
            last, left = entries[-1].number, left - len(entries)
