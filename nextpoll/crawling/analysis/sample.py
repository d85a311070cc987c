"""The seeded random sample of a crawl's pages that every analysis reads."""

import json
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import xxhash

from nextpoll.crawling.analysis.attributes import merged_attributes
from nextpoll.crawling.analysis.options import SAMPLE_SIZE

FEATURES = ("words", "links", "external_links", "images", "headings", "scripts", "meta_tags")
HOST = pl.col("url").str.split("/").list.get(2).alias("host")

_VALUES = pl.List(pl.Struct({"attribute": pl.String, "value": pl.String}))


@dataclass(frozen=True)
class Sample:
    """A sample, whose ``pages`` have ``number``, ``url``, ``host``, ``FEATURES`` and ``values``."""

    pages: pl.DataFrame

    @classmethod
    def draw(cls, crawled: pl.DataFrame, size: int = SAMPLE_SIZE, seed: int = 0) -> "Sample":
        """Draw from pages with ``number``, ``url``, ``title``, ``FEATURES`` and ``metadata``."""
        # By hash, not by shuffle: the sample must not depend on the order of discovery.
        ranks = [xxhash.xxh3_64_intdigest(url.encode(), seed) for url in crawled["url"]]
        chosen = crawled[pl.Series(ranks, dtype=pl.UInt64).arg_sort().head(size)]
        values = [_values_of(*page) for page in chosen.select("title", "metadata").iter_rows()]
        return cls(
            chosen.select("number", "url", HOST, *FEATURES, values=pl.Series(values, dtype=_VALUES))
        )

    @cached_property
    def values(self) -> pl.DataFrame:
        """The table of ``number``, ``attribute`` and ``value``, with each value of each page."""
        carrying = self.pages.filter(pl.col("values").list.len() > 0)
        return carrying.select("number", "values").explode("values").unnest("values")

    def labels(self, attribute: str) -> pl.Series:
        """Return each page's value, in the order of ``pages``. Several are joined."""
        joined = (
            self.values.filter(attribute=attribute)
            .group_by("number")
            .agg(pl.col("value").str.join(" + "))
        )
        ordered = self.pages.select("number").join(joined, "number", "left", maintain_order="left")
        return ordered["value"].rename(attribute)


def _values_of(title: str | None, metadata: str) -> list[dict[str, str]]:
    merged = merged_attributes(json.loads(metadata) | ({"title": [title]} if title else {}))
    return [{"attribute": name, "value": value} for name in merged for value in merged[name]]
