"""Simulates a topic's crawl for several bands of both methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

import polars as pl

from nextpoll.focus.pages import CrawledSite, PageContent
from nextpoll.focus.seeds import landing_of
from nextpoll.focus.settings import FocusSettings, Method
from nextpoll.focus.simulation import score, simulate

_BANDS = {
    Method.DEFAULT: [
        (0.5, 0.5),
        (0.45, 0.55),
        (0.35, 0.65),
        (0.25, 0.75),
        (0.15, 0.85),
        (0.05, 0.95),
    ],
    Method.PUBLISHED: [(0.5, 0.5), (0.8, 0.9), (0.6, 0.9), (0.4, 0.7), (0.3, 0.9), (0.1, 0.9)],
}


def truth_about(
    site: CrawledSite, known: Mapping[str, bool], warn: Callable[[str], None]
) -> dict[str, bool]:
    """Label the site's pages by its seeds and the known answers, which follow redirects."""
    truth = {landing_of(url, site.redirects): label for url, label in known.items()} | site.seeds
    if missing := truth.keys() - site.pages.keys():
        warn(f"{len(missing):,} URLs with answers gave no page, such as {min(missing)}.")
    return {url: label for url, label in truth.items() if url in site.pages}


def sweep_bands(
    site: CrawledSite,
    truth: Mapping[str, bool],
    settings: FocusSettings,
    examples: Sequence[tuple[PageContent, bool]],
    say: Callable[[str], None],
) -> pl.DataFrame:
    """Return one row per method and band. The topic's own is among them, marked ``in_use``."""
    rows = []
    for method, bands in _BANDS.items():
        own = [settings.limits] if method is settings.method else []
        for low, high in sorted({*bands, *own}, key=lambda band: (band[1] - band[0], band)):
            varied = settings.model_copy(update={"method": method, "band": (low, high)})
            run = simulate(site.pages, site.seeds, truth, varied, examples, site.redirects)
            band = {"method": method.value, "low": low, "high": high, "in_use": (low, high) in own}
            rows.append(band | asdict(score(run, truth)))
            say(f"Simulated the {method} method from {low} to {high}.")
    return pl.DataFrame(rows, schema_overrides={"fetches_to_90": pl.Int64})
