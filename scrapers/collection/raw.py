"""Keeps responses without their secrets, and parses them again."""

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from urllib.parse import parse_qsl

from scrapers.fetching.credentials import CREDENTIAL_PARAMETERS, REDACTED, redact, spellings
from scrapers.platforms.adapter import Call, CallError, CredentialError, Request, Response
from scrapers.platforms.ingest import Ingest
from scrapers.platforms.paging import call_from
from scrapers.platforms.registry import Adapters
from warehouse.collection.raw_responses import RawResponse, load_response, response_keys
from warehouse.collection.tasks import TaskLane
from warehouse.database import Connection
from warehouse.datasets import lock_dataset
from warehouse.feeds.profiles import store_profile
from warehouse.workspace import Workspace

_PRIVATE_HEADERS = ("authorization", "cookie", "set-cookie")
# Facebook signs its links to further pages.
_SIGNATURE = re.compile(rb"((?:access_token|appsecret_proof)=)[^&\"'<\\\s]+")


def without_secrets(
    lane: TaskLane, feed_key: int | None, call: Call, request: Request, response: Response
) -> RawResponse:
    """Make a response fit to keep. Its body loses only what this request was signed with."""
    query = parse_qsl(request.signed_url.partition("?")[2])
    secrets = [value for name, value in query if name.lower() in CREDENTIAL_PARAMETERS]
    secrets += [value.rpartition(" ")[2] for value in request.secret_headers.values()]
    body = _SIGNATURE.sub(rf"\1{REDACTED}".encode(), response.body)
    for spelling in spellings(secrets):
        body = body.replace(spelling.encode(), REDACTED.encode())
    headers = {k: redact(v) for k, v in response.headers.items() if k not in _PRIVATE_HEADERS}
    cursor = call.cursor and redact(call.cursor)
    return RawResponse(
        feed_key=feed_key,
        platform=lane.platform,
        server=lane.server,
        call=json.dumps(asdict(replace(call, subject=redact(call.subject), cursor=cursor))),
        url=redact(response.url),
        status=response.status,
        headers=headers,
        body=body,
        received_at=int(response.received_at),
    )


def reparse(workspace: Workspace, dataset: str, say: Callable[[str], None]) -> Counter[str]:
    """Store again what today's adapters make of the kept responses. Nothing is fetched."""
    adapters = Adapters(workspace)
    with workspace.database.read() as connection:
        keys = response_keys(connection, dataset)
    outcome = Counter(responses=0, unreadable=0)
    for number, key in enumerate(keys, 1):
        with workspace.database.write() as connection:
            lock_dataset(connection, dataset)
            if (raw := load_response(connection, key)) and raw.status == 200:
                outcome["responses"] += 1
                try:
                    _store_again(connection, dataset, adapters, raw)
                except (CallError, CredentialError):
                    outcome["unreadable"] += 1
        if number % 1000 == 0:
            say(f"Parsed {number:,} of {len(keys):,} responses.")
    return outcome


def _store_again(
    connection: Connection, dataset: str, adapters: Adapters, raw: RawResponse
) -> None:
    adapter, call = adapters.get(raw.platform, raw.server), call_from(json.loads(raw.call))
    page = adapter.parse(call, Response(raw.url, 200, raw.headers, raw.body, raw.received_at))
    if raw.feed_key is None:
        for profile in page.profiles[: call.wanted]:
            store_profile(connection, raw.platform, profile, raw.received_at)
        return
    # What an old response said of the feed itself may no longer hold.
    page = replace(page, state=None, source=None, title=None, notes=None)
    with Ingest(connection, dataset, raw.received_at) as ingest:
        ingest.store_page(raw.feed_key, adapter, page, call, revise_above=0, reread=True)
