"""Sends an adapter's request through a spider."""

import time
from collections.abc import Callable
from itertools import takewhile
from typing import Any
from urllib.parse import urlencode

import scrapy

from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.guard import server_of
from scrapers.fetching.spider import Spider
from scrapers.platforms.adapter import Request, Response


async def send(
    spider: Spider[Any], request: Request, clock: Callable[[], float] = time.time
) -> Response:
    """The response, whatever its status, or a ``FetchError``. Its URLs hold no secret."""
    headers = {**request.headers, **request.secret_headers}
    options = {"dont_retry": True, "download_slot": server_of(request.url)}
    try:
        outgoing = scrapy.Request(request.signed_url, headers=headers, meta=options)
    except ValueError:
        raise FetchError(Failure.INVALID_URL, "the address is not a valid URL") from None
    answer = await spider.fetch(outgoing)
    meta = answer.request.meta if answer.request else {}
    hops = [_unsigned(url, request) for url in (*meta.get("redirect_urls", ()), answer.url)[1:]]
    statuses = meta.get("redirect_reasons", ())
    permanent = len([*takewhile(lambda status: status in (301, 308), statuses)])
    return Response(
        url=hops[-1] if hops else request.url,
        status=answer.status,
        headers={
            name.decode("latin-1").lower(): b", ".join(values).decode("utf-8", "replace")
            for name, values in answer.headers.items()
        },
        body=answer.body,
        received_at=clock(),
        moved_to=hops[permanent - 1] if permanent else None,
    )


def _unsigned(url: str, request: Request) -> str:
    for pair in request.secret_query.items():
        url = url.replace(urlencode([pair]), f"{pair[0]}=")
    return url
