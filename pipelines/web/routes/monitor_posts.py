"""Posts: the newest that match a search, as a page, CSV or Atom, and one post with its versions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from nextpoll.errors import NextpollError
from nextpoll.monitor import charts
from nextpoll.monitor.atom import Entry, write_atom
from nextpoll.monitor.differences import difference
from nextpoll.post_text import with_characters
from nextpoll.stories import queries
from nextpoll.stories.passages import Piece, passage
from nextpoll.times import DAY, HOUR
from pipelines.web.monitor import DatasetVisit, Key, VisitParam, with_query
from warehouse.feeds.tags import tag_names
from warehouse.formula_escaping import defused
from warehouse.monitor import posts
from warehouse.search.found import Found, Hit
from warehouse.search.index import Patience, open_index
from warehouse.search.matching import any_value, in_range, matcher

router = APIRouter(prefix="/datasets/{name}")

_POSTS_PER_PAGE = 30
_POSTS_IN_ATOM = 100
_MOST_COPIES = 100
_MOST_DAYS_BY_HOUR = 4


def _asked(
    q: str = "", tag: str = "", feed: str = "", since: str = "", until: str = "", copies: str = ""
) -> dict[str, str]:
    return {"q": q, "tag": tag, "feed": feed, "since": since, "until": until, "copies": copies}


Asked = Annotated[dict[str, str], Depends(_asked)]


def _query(asked: Mapping[str, str]) -> queries.Query:
    return queries.parse_query(
        asked["q"],
        since=asked["since"],
        until=asked["until"],
        feed=asked["feed"],
        tags=[asked["tag"]] if asked["tag"] else [],
        may_be_empty=True,
    )


@router.get("/posts")
def posts_page(
    visit: VisitParam, asked: Asked, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    opened = open_index(visit.workspace, visit.dataset)
    with visit.workspace.database.read() as connection:
        values = {"asked": asked, "tags": tag_names(connection, visit.dataset)}
        try:
            query = _query(asked)
            found = Found.by(opened, connection, visit.dataset, query)
        except NextpollError as error:
            return visit.show("posts", 400, error=str(error), **values)
        by_day = found.histogram(DAY)
        hits, onward = found.page(_POSTS_PER_PAGE, before, by_day, folds=not asked["copies"])
        shown = posts.with_stories(connection, visit.dataset, hits)
    texts = [text for _, post, _ in shown for text in (post.title or "", post.body)]
    return visit.show(
        "posts",
        count=sum(by_day.values()),
        chart=_chart(found, by_day, visit.now),
        shown=shown,
        marked=_marker(query, texts) if query.wanted else None,
        before=before,
        onward=onward,
        is_whole=opened.is_whole,
        is_search=query != queries.Query(),
        **values,
    )


def _chart(found: Found, by_day: Mapping[int, int], now: int) -> charts.BarChart | None:
    if not by_day:
        return None
    first, last = charts.usual_days(by_day)
    if last - first >= _MOST_DAYS_BY_HOUR * DAY:
        return charts.chart_of_days(by_day, first, last)
    by_hour = found.narrowed(in_range("at", first)).histogram(HOUR)
    end = max(*by_hour, min(last + DAY - 1, now)) // HOUR * HOUR
    return charts.bar_chart(by_hour, min(first, end - DAY + HOUR), end, HOUR)


def _marker(query: queries.Query, texts: Sequence[str]) -> Callable[[str], list[Piece]]:
    """Look the words of all texts up at once, since each look-up has a set-up cost."""
    words: set[str] = set()

    def collect(some: Sequence[str]) -> dict[str, str]:
        words.update(some)
        return {}

    passage(with_characters(" ".join(texts)), collect)
    meanings = matcher(query)(list(words))
    return lambda text: passage(with_characters(text), lambda _: meanings)


def _found(visit: DatasetVisit, asked: Mapping[str, str], patience: Patience) -> Found:
    query = _query(asked)
    opened = open_index(visit.workspace, visit.dataset, patience)
    with visit.workspace.database.read() as connection:
        return Found.by(opened, connection, visit.dataset, query)


@router.get("/posts.csv")
def posts_as_csv(visit: VisitParam, asked: Asked) -> Response:
    found = _found(visit, asked, Patience.WHOLE)
    schema = {**dict.fromkeys(posts.FIELDS, pl.String), "story_id": pl.Int64}

    def lines() -> Iterator[str]:
        yield ",".join(schema) + "\n"
        for hits in found.in_batches():
            with visit.workspace.database.read() as connection:
                frame = pl.DataFrame(posts.records(connection, visit.dataset, hits), schema)
            yield frame.with_columns(defused(pl.col(pl.String))).write_csv(include_header=False)

    download = {"Content-Disposition": 'attachment; filename="posts.csv"'}
    return StreamingResponse(lines(), headers=download, media_type="text/csv")


@router.get("/posts.atom")
def posts_as_atom(visit: VisitParam, asked: Asked) -> Response:
    hits = _found(visit, asked, Patience.BRIEF).newest(_POSTS_IN_ATOM)
    with visit.workspace.database.read() as connection:
        found = posts.posts_by_key(connection, visit.dataset, [hit.key for hit in hits])
    entries = [
        Entry(f"{p.feed_id} {p.post_id}", p.headline, p.body, p.url, p.feed_title, p.at)
        for p in found.values()
    ]
    app = visit.workspace.config.monitor.public_url or str(visit.request.base_url)
    url = with_query(f"{app.rstrip('/')}{visit.path}/posts.atom", asked)
    about = ", ".join(filter(None, (asked["q"], asked["tag"], asked["feed"]))) or "Posts"
    document = write_atom(f"{about} in {visit.dataset}", url, entries, visit.now)
    return Response(document, media_type="application/atom+xml")


@router.get("/posts/{key}")
def post_page(visit: VisitParam, key: Key) -> Response:
    everything = Found.everything(open_index(visit.workspace, visit.dataset))
    indexed = everything.narrowed(any_value("key", [key])).newest(1)
    [hit] = indexed or [Hit(key, 0, None, -key)]
    alike = everything.narrowed(any_value("copy", [hit.copy])).without(any_value("key", [key]))
    with visit.workspace.database.read() as connection:
        if not (found := posts.with_stories(connection, visit.dataset, [hit])):
            raise HTTPException(404, "There is no such post. It may have been deleted.")
        copies = posts.posts_by_key(connection, visit.dataset, alike.values("key", _MOST_COPIES))
        versions = posts.latest_versions(connection, key)
    edits = [
        (new, difference(old.title, new.title), difference(old.text, new.text))
        for new, old in pairwise(versions)
    ]
    [(_, post, story)] = found
    return visit.show(
        "post", post=post, story=story, edits=edits, copies=copies, copy_count=alike.count()
    )
