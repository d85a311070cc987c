"""The user's side of a topic: the questions that wait, the answers, and how far it has come."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from nextpoll.errors import NextpollError
from nextpoll.focus.pages import PageContent
from nextpoll.focus.words import as_written
from warehouse.database import Connection, insert, record_from, upsert
from warehouse.focus.topics import decisions, same_page, stored_pages
from warehouse.tables.crawling import crawl_urls, pages
from warehouse.tables.focus import (
    topic_answers,
    topic_earlier_answers,
    topic_pages,
    topic_questions,
    topic_seeds,
    topics,
)


@dataclass(frozen=True)
class Card:
    """A page as it is put to the user, with the words that drive its score."""

    number: int
    page: PageContent
    probability: float
    is_seed: bool
    towards: list[str]
    against: list[str]


@dataclass(frozen=True)
class LastAnswer:
    """The answer that undo would take back. ``relevant`` is None for a skip."""

    number: int
    revision: int
    relevant: bool | None
    title: str | None


@dataclass(frozen=True)
class Progress:
    judged: int
    relevant: int
    answered: int
    waiting: int


def set_attended(connection: Connection, key: int, attended: bool) -> None:
    statement = insert(connection, topics).values(crawl_key=key, revision=0, attended=attended)
    connection.execute(
        statement.on_conflict_do_update(index_elements=["crawl_key"], set_={"attended": attended})
    )


def is_attended(connection: Connection, key: int) -> bool:
    return bool(connection.scalar(sa.select(topics.c.attended).where(topics.c.crawl_key == key)))


def answers_revision(connection: Connection, key: int) -> int:
    return connection.scalar(sa.select(topics.c.revision).where(topics.c.crawl_key == key)) or 0


def stored_answers(connection: Connection, key: int) -> dict[str, bool | None]:
    query = sa.select(crawl_urls.c.url, topic_answers.c.relevant).where(
        topic_answers.c.crawl_key == key, same_page(topic_answers, crawl_urls)
    )
    return dict(connection.execute(query.order_by(topic_answers.c.revision)).all())


def store_answer(
    connection: Connection, key: int, number: int, relevant: bool | None, now: int
) -> None:
    """Store an answer, and keep the one that it corrects. None skips the question.

    An answer that is given again changes nothing, and nor does a skip of an answered page.
    """
    page = sa.exists().where(topic_pages.c.crawl_key == key, topic_pages.c.number == number)
    if not connection.scalar(sa.select(page)):
        raise NextpollError(f"This topic has no page number {number}. Load its questions again.")
    if earlier := _locked_answer(connection, key, number):
        if relevant in (None, earlier["relevant"]):
            return
        upsert(connection, topic_earlier_answers, [earlier])
    values = {"relevant": relevant, "revision": _next_revision(connection, key), "answered_at": now}
    upsert(connection, topic_answers, [{"crawl_key": key, "number": number, **values}])


def last_answer(connection: Connection, key: int) -> LastAnswer | None:
    answer = topic_answers.c
    query = (
        sa.select(answer.number, answer.revision, answer.relevant, pages.c.title)
        .outerjoin_from(topic_answers, pages, same_page(topic_answers, pages))
        .where(answer.crawl_key == key)
        .order_by(answer.revision.desc())
    )
    row = connection.execute(query.limit(1)).first()
    return record_from(LastAnswer, row) if row else None


def take_back(connection: Connection, key: int, number: int, revision: int | None = None) -> None:
    """Put a page back as it was before its latest answer.

    With that answer's ``revision``, a second request to undo it does nothing.
    """
    latest = _locked_answer(connection, key, number)
    if latest is None or revision not in (None, latest["revision"]):
        return
    _next_revision(connection, key)
    of_page = {"crawl_key": key, "number": number}
    history = topic_earlier_answers.select().filter_by(**of_page)
    before = connection.execute(history.order_by(topic_earlier_answers.c.revision.desc())).first()
    if before:
        upsert(connection, topic_answers, [before._asdict()])
        replaced = topic_earlier_answers.delete().filter_by(**of_page, revision=before.revision)
        connection.execute(replaced)
    else:
        connection.execute(topic_answers.delete().filter_by(**of_page))
        first = -answers_revision(connection, key)
        connection.execute(topic_questions.update().filter_by(**of_page).values(rank=first))


def _locked_answer(connection: Connection, key: int, number: int) -> dict[str, Any] | None:
    """Return a page's answer. The topic stays locked, so that answers commit in their order."""
    connection.execute(topics.select().filter_by(crawl_key=key).with_for_update())
    row = connection.execute(topic_answers.select().filter_by(crawl_key=key, number=number)).first()
    return row._asdict() if row else None


def _next_revision(connection: Connection, key: int) -> int:
    statement = topics.update().where(topics.c.crawl_key == key)
    connection.execute(statement.values(revision=topics.c.revision + 1))
    return answers_revision(connection, key)


def waiting_questions(connection: Connection, key: int) -> list[int]:
    """List the numbers of the pages that wait for an answer, the most useful first."""
    question = topic_questions.c
    answered = sa.exists().where(same_page(topic_answers, topic_questions))
    query = sa.select(question.number).where(question.crawl_key == key, ~answered)
    return list(connection.scalars(query.order_by(question.rank)))


def card_of(connection: Connection, key: int, number: int) -> Card | None:
    """Return a page's card, if it has been judged. Only a question has driving words."""
    found = list(stored_pages(connection, key, numbers=[number]))
    if not found or found[0].verdict is None:
        return None
    page, question = found[0].page, topic_questions.c
    drivers = sa.select(question.towards, question.against).filter_by(crawl_key=key, number=number)
    text = f"{page.title}\n{page.text}\n{page.headings}\n{page.surroundings}"
    stems = connection.execute(drivers).first() or ("", "")
    towards, against = (as_written(each.split(), text) for each in stems)
    seed = connection.execute(topic_seeds.select().filter_by(crawl_key=key, number=number)).first()
    return Card(number, page, found[0].verdict.probability, seed is not None, towards, against)


def progress_of(connection: Connection, key: int) -> Progress:
    decided = decisions(key).c
    counts = sa.select(sa.func.count(decided.number), sa.func.count().filter(decided.relevant))
    judged, relevant = connection.execute(counts).one()
    answers = sa.select(sa.func.count()).where(topic_answers.c.crawl_key == key)
    answered = connection.execute(answers).scalar_one()
    return Progress(judged, relevant, answered, len(waiting_questions(connection, key)))


def decision_on(connection: Connection, key: int, number: int) -> sa.Row[Any] | None:
    """Return a page's row of ``decisions``."""
    return connection.execute(sa.select(decisions(key)).filter_by(number=number)).first()


def decided_pages(
    connection: Connection, key: int, relevant: bool, offset: int, limit: int
) -> list[sa.Row[Any]]:
    """Return rows of ``decisions``, the least certain first."""
    decided = decisions(key)
    doubt = sa.func.abs(decided.c.probability - 0.5)
    query = sa.select(decided).filter_by(relevant=relevant).order_by(doubt, decided.c.number)
    return list(connection.execute(query.offset(offset).limit(limit)))
