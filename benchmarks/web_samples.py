"""How far each strategy's sample lies from the true distribution of attributes.

The web is Debian's four manuals, with the handbook in all its languages, under one portal page on
loopback. The truth is a complete crawl of it. BFS and the walk start at the portal; multi-seed
starts at pages drawn at random, which is its best case. See benchmarks/crawl.py for the packages.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.crawl import MANUALS, files_of, serving
from nextpoll.crawling.analysis.agreement import compare
from nextpoll.crawling.analysis.sample import Sample
from nextpoll.crawling.analysis.suitability import rate_attributes, usable
from scrapers.crawling.arguments import Strategy
from tests.support import crawls
from warehouse.crawling.crawls import crawl_named
from warehouse.crawling.frames import page_table
from warehouse.workspace import Workspace

SCATTERED_SEEDS = 55


def front_pages(share):
    fronts = {share / folder / page for folder, page in MANUALS.values()}
    fronts |= set((share / MANUALS["Handbook"][0]).parent.glob("*/index.html"))
    return sorted(str(path.relative_to(share)) for path in fronts)


def crawl(strategy, seeds, **limits):
    with tempfile.TemporaryDirectory() as home:
        workspace = Workspace(Path(home))
        crawls.sample(workspace, *seeds, strategy=strategy, **limits)
        with workspace.database.read() as connection:
            return page_table(connection, crawl_named(connection, "default"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=Path, default=Path("/usr/share"))
    parser.add_argument("--pages", type=int, default=500, help="the budget of each crawl")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each strategy")
    options = parser.parse_args()
    logging.disable()
    fronts, files = front_pages(options.share), files_of(options.share)
    portal = "text/html", "".join(f'<a href="/{path}">{path}</a>' for path in fronts).encode()
    with serving(lambda target: portal if target == "/" else files(target)) as (url, _):
        everything = crawl(Strategy.BFS, [url])
        truth = Sample.draw(everything, everything.height)
        attributes = usable(rate_attributes(truth))
        print(f"{everything.height:,} pages, {len(fronts)} front pages; {options.pages} sampled")
        distances = []
        for seed in range(options.seeds):
            scattered = Sample.draw(everything, SCATTERED_SEEDS, seed).pages["url"].to_list()
            starts = {
                name: scattered if name is Strategy.MULTI_SEED else [url] for name in Strategy
            }
            limits = {"max_pages": options.pages, "steps": 100 * options.pages, "seed": seed}
            crawled = {name.value: crawl(name, seeds, **limits) for name, seeds in starts.items()}
            for name, pages in {"uniform": everything, **crawled}.items():
                sample = Sample.draw(pages, options.pages, seed)
                compared = compare(sample, truth, attributes, seed)
                distances.append(compared.with_columns(strategy=pl.lit(name)))
    table = pl.concat(distances)
    with pl.Config(tbl_rows=-1, float_precision=3, tbl_hide_column_data_types=True):
        for rows in (["kind", "name"], ["kind"]):
            print(table.pivot("strategy", index=rows, values="distance", aggregate_function="mean"))


if __name__ == "__main__":
    main()
