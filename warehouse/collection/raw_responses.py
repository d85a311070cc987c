"""Responses as they came, so that they can be checked and parsed again."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields

import sqlalchemy as sa

from warehouse.database import Connection
from warehouse.tables.collection import raw_responses


@dataclass(frozen=True, slots=True)
class RawResponse:
    feed_key: int | None
    platform: str
    server: str
    call: str
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    received_at: int


_FIELDS = [field.name for field in fields(RawResponse)]


def keep_response(connection: Connection, dataset: str, response: RawResponse) -> None:
    values = {name: getattr(response, name) for name in _FIELDS}
    values |= {"headers": json.dumps(response.headers), "body": zlib.compress(response.body)}
    connection.execute(raw_responses.insert().values(dataset=dataset, **values))


def response_keys(connection: Connection, dataset: str) -> list[int]:
    """List a dataset's responses in the order of their arrival."""
    query = sa.select(raw_responses.c.key).where(raw_responses.c.dataset == dataset)
    return list(connection.scalars(query.order_by(raw_responses.c.key)))


def load_response(connection: Connection, key: int) -> RawResponse | None:
    query = sa.select(*(raw_responses.c[name] for name in _FIELDS))
    if (row := connection.execute(query.where(raw_responses.c.key == key)).first()) is None:
        return None
    decoded = {"headers": json.loads(row.headers), "body": zlib.decompress(row.body)}
    return RawResponse(**(row._asdict() | decoded))
