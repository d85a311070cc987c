"""Simulates a topic's crawl for several bands of both methods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from nextpoll.focus.pages import PageContent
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


def sweep_bands(
    site: Mapping[str, PageContent],
    seeds: Mapping[str, bool],
    truth: Mapping[str, bool],
    settings: FocusSettings,
    examples: Sequence[tuple[PageContent, bool]],
    redirects: Mapping[str, str],
) -> Iterator[dict[str, Any]]:
    """One row per method and band. The topic's own band is among them, marked ``in_use``."""
    own = (settings.method, settings.limits)
    for method, bands in _BANDS.items():
        tried = {*bands, *([settings.limits] if method is settings.method else [])}
        for low, high in sorted(tried, key=lambda band: (band[1] - band[0], band)):
            varied = settings.model_copy(update={"method": method, "band": (low, high)})
            yield {
                "method": method.value,
                "low": low,
                "high": high,
                "in_use": (method, (low, high)) == own,
                **asdict(score(simulate(site, seeds, truth, varied, examples, redirects), truth)),
            }
