"""What a focused crawl stores and resumes from, and the decisions that come of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from nextpoll.crawling.outcomes import CrawlKind, Outcome, Reason, UrlState
from nextpoll.errors import NextpollError
from nextpoll.focus.learner import Question, Verdict
from nextpoll.focus.pages import CrawledSite, PageContent, pack, unpack
from warehouse.artifacts import Artifacts
from warehouse.crawling.crawls import Crawl, clear_crawl, list_crawls, started_crawl
from warehouse.crawling.frontier import PAGE_OF_URL
from warehouse.database import Connection, insert, upsert
from warehouse.tables.crawling import crawl_urls, pages
from warehouse.tables.focus import (
    topic_answers,
    topic_earlier_answers,
    topic_pages,
    topic_questions,
    topic_seeds,
    topic_verdicts,
)


class TopicPage(NamedTuple):
    number: int
    page: PageContent
    verdict: Verdict | None


def same_page(left: sa.Table, right: sa.Table) -> sa.ColumnElement[bool]:
    return (left.c.crawl_key == right.c.crawl_key) & (left.c.number == right.c.number)


def topic_names(connection: Connection) -> list[str]:
    return [topic.name for topic in list_crawls(connection, CrawlKind.TOPIC)]


def topic_named(connection: Connection, name: str) -> Crawl:
    return started_crawl(connection, CrawlKind.TOPIC, name)


def clear_topic(connection: Connection, key: int) -> None:
    clear_crawl(connection, key)
    answers = (topic_questions, topic_answers, topic_earlier_answers)
    for table in (topic_pages, topic_seeds, topic_verdicts, *answers):
        connection.execute(table.delete().where(table.c.crawl_key == key))


def store_pages(connection: Connection, key: int, by_number: Mapping[int, PageContent]) -> None:
    ours = topic_pages.c.crawl_key == key
    last = connection.scalar(sa.select(sa.func.max(topic_pages.c.position)).where(ours))
    rows = [
        {"number": number, "position": position, "content": pack(page=[page])}
        for position, (number, page) in enumerate(
            by_number.items(), 0 if last is None else last + 1
        )
    ]
    _insert(connection, topic_pages, key, rows)


def stored_pages(
    connection: Connection, key: int, start: int = 0, numbers: Sequence[int] | None = None
) -> Iterator[TopicPage]:
    """Yield the pages in order of arrival from position ``start``: all, or those numbered."""
    page = topic_pages.c
    query = (
        sa.select(page.number, page.content, *(topic_verdicts.c[name] for name in Verdict._fields))
        .select_from(topic_pages.outerjoin(topic_verdicts, same_page(topic_pages, topic_verdicts)))
        .where(page.crawl_key == key, page.position >= start)
        .where(sa.true() if numbers is None else page.number.in_(numbers))
        .order_by(page.position)
        .execution_options(yield_per=100)
    )
    for row in connection.execute(query):
        verdict = Verdict(row.probability, row.relevant, row.duplicate_of)
        (unpacked,) = unpack(row.content)["page"]
        yield TopicPage(row.number, unpacked, None if row.probability is None else verdict)


def page_numbers(connection: Connection, key: int) -> dict[str, int]:
    query = sa.select(crawl_urls.c.url, crawl_urls.c.number).where(
        topic_pages.c.crawl_key == key, same_page(topic_pages, crawl_urls)
    )
    return dict(connection.execute(query).all())


def redirects(connection: Connection, key: int) -> dict[str, str]:
    target = crawl_urls.alias()
    query = sa.select(crawl_urls.c.url, target.c.url).where(
        PAGE_OF_URL,
        pages.c.crawl_key == key,
        pages.c.outcome == Outcome.REDIRECT,
        (target.c.crawl_key == key) & (target.c.number == pages.c.same_as_number),
    )
    return dict(connection.execute(query.order_by(pages.c.number)).all())


def links_subject_to_limits(connection: Connection, key: int) -> list[str]:
    """List the URLs that another scope or depth could admit or refuse."""
    url = crawl_urls.c
    limited = (url.state == UrlState.QUEUED) | url.reason.in_(
        (Reason.OUT_OF_SCOPE, Reason.TOO_DEEP)
    )
    return list(connection.scalars(sa.select(url.url).where(url.crawl_key == key, limited)))


def queued_urls(connection: Connection, key: int) -> set[str]:
    url = crawl_urls.c
    queued = sa.select(url.url).where(url.crawl_key == key, url.state == UrlState.QUEUED)
    return set(connection.scalars(queued))


def store_seeds(connection: Connection, key: int, labels: Mapping[int, bool]) -> None:
    connection.execute(topic_seeds.delete().where(topic_seeds.c.crawl_key == key))
    rows = [{"number": number, "relevant": relevant} for number, relevant in labels.items()]
    _insert(connection, topic_seeds, key, rows)


def store_verdicts(connection: Connection, key: int, verdicts: Mapping[int, Verdict]) -> None:
    rows = [{"crawl_key": key, "number": n, **each._asdict()} for n, each in verdicts.items()]
    upsert(connection, topic_verdicts, rows)


def store_questions(connection: Connection, key: int, questions: Mapping[int, Question]) -> None:
    """Store questions in place of those that were waiting. An answered one stays, for its undo."""
    answered = sa.exists().where(same_page(topic_answers, topic_questions))
    connection.execute(
        topic_questions.delete().where(topic_questions.c.crawl_key == key, ~answered)
    )
    rows = [
        {"number": n, "rank": rank, "towards": " ".join(q.towards), "against": " ".join(q.against)}
        for rank, (n, q) in enumerate(questions.items())
    ]
    _insert(connection, topic_questions, key, rows)


def _insert(connection: Connection, table: sa.Table, key: int, rows: list[dict[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table).values(crawl_key=key)
        connection.execute(statement.on_conflict_do_nothing(), rows)


def decisions(key: int) -> sa.Subquery:
    """Select a row per judged page. An answer counts before the model has learnt from it."""
    seed, answer, verdict = topic_seeds.c.relevant, topic_answers.c.relevant, topic_verdicts.c
    label = sa.func.coalesce(seed, answer)
    decided_by = sa.case((seed.is_not(None), "seed"), (answer.is_not(None), "user"), else_="model")
    return (
        sa.select(
            verdict.number,
            crawl_urls.c.url,
            sa.func.coalesce(label, verdict.relevant).label("relevant"),
            sa.case((label, 1.0), (~label, 0.0), else_=verdict.probability).label("probability"),
            decided_by.label("decided_by"),
            pages.c.title,
            verdict.duplicate_of,
        )
        .join_from(topic_verdicts, crawl_urls, same_page(topic_verdicts, crawl_urls))
        .join(pages, PAGE_OF_URL)
        .outerjoin(topic_seeds, same_page(topic_verdicts, topic_seeds))
        .outerjoin(topic_answers, same_page(topic_verdicts, topic_answers))
        .where(verdict.crawl_key == key, label.is_not(None) | (pages.c.outcome != Outcome.NOINDEX))
        .subquery()
    )


def relevant_numbers(connection: Connection, key: int) -> list[int]:
    decided = decisions(key).c
    return list(connection.scalars(sa.select(decided.number).where(decided.relevant)))


def labelled_pages(connection: Connection, key: int, *by: str) -> list[tuple[PageContent, bool]]:
    """Return the pages decided by ``seed`` or ``user``, as named, and their labels."""
    decided = decisions(key).c
    query = sa.select(decided.number, decided.relevant).where(decided.decided_by.in_(by))
    labels = dict(connection.execute(query).all())
    found = stored_pages(connection, key, numbers=list(labels))
    return [(stored.page, labels[stored.number]) for stored in found]


def crawled_site(connection: Connection, topic: Crawl) -> tuple[CrawledSite, dict[str, bool]]:
    """Return what a topic has crawled, and the user's answers."""
    seeds, answered = (
        {page.url: label for page, label in labelled_pages(connection, topic.key, by)}
        for by in ("seed", "user")
    )
    if not seeds:
        raise NextpollError(f"The topic {topic.name!r} has no pages yet. Run 'nextpoll focus'.")
    found = {each.page.url: each.page for each in stored_pages(connection, topic.key)}
    return CrawledSite(found, seeds, redirects(connection, topic.key)), answered


def write_model(
    artifacts: Artifacts, name: str, examples: Sequence[tuple[PageContent, bool]]
) -> None:
    """Save a model as its labelled pages, which are quick to fit and outlast any library."""
    relevant = [page for page, label in examples if label]
    irrelevant = [page for page, label in examples if not label]
    artifacts.write_bytes(_model_path(name), pack(relevant=relevant, irrelevant=irrelevant))


def read_model(artifacts: Artifacts, name: str | None) -> list[tuple[PageContent, bool]]:
    if name is None:
        return []
    if not artifacts.exists(_model_path(name)):
        raise NextpollError(
            f"No topic {name!r} has saved a model. Name a topic whose crawl has run to its end."
        )
    groups = _read_pages(artifacts, _model_path(name))
    return [(page, group == "relevant") for group, found in groups.items() for page in found]


def write_known_pages(artifacts: Artifacts, name: str, found: list[PageContent]) -> None:
    artifacts.write_bytes(_known_pages_path(name), pack(pages=found))


def read_known_pages(artifacts: Artifacts, name: str) -> list[PageContent]:
    """Read the pages that were fetched for an evaluation only, and are no part of the topic."""
    path = _known_pages_path(name)
    return _read_pages(artifacts, path)["pages"] if artifacts.exists(path) else []


def _read_pages(artifacts: Artifacts, path: str) -> dict[str, list[PageContent]]:
    with artifacts.parsing(path):
        return unpack(artifacts.read_bytes(path))


def _model_path(name: str) -> str:
    return f"topics/{name}/model.json.zlib"


def _known_pages_path(name: str) -> str:
    return f"topics/{name}/known_pages.json.zlib"
