"""Puts a feed's secrets into each request to their own origin, and takes them out of each reply.

Only the client does this. So nothing above it can store or show one, even if a server repeats it.
"""

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from scrapers.fetching.credentials import REDACTED, spellings
from scrapers.fetching.messages import Outgoing, Reply
from scrapers.fetching.secrets import PLACEHOLDER, Secret

_AUTHORITY = re.compile(r"[^/]*//[^/?]*")
_KEPT_IN_ADDRESSES = "%/:@!$&'()*+,;=?"


def signed(request: Outgoing) -> Outgoing:
    """Return the request as it is sent, with the secrets that are for its origin."""
    headers, in_address = dict(request.headers), {}
    for secret in request.secrets:
        if not secret.is_for(request.url):
            continue
        if secret.kind == "address":
            in_address[secret.variable] = quote(secret.value(), safe=_KEPT_IN_ADDRESSES)
        elif secret.kind == "basic":
            headers[secret.header] = f"Basic {_base64(secret.value())}"
        else:
            headers[secret.header] = f"{'Bearer ' * (secret.kind == 'bearer')}{secret.value()}"
    start = found.end() if (found := _AUTHORITY.match(request.url)) else 0
    rest = PLACEHOLDER.sub(lambda name: in_address.get(name[1], name[0]), request.url[start:])
    return replace(request, url=request.url[:start] + rest, headers=headers)


def scrub(reply: Reply, secrets: Sequence[Secret]) -> None:
    """Take the secrets out of a reply. One of an address gives way to its ``${NAME}``.

    So the links of a feed that repeats its token keep working, and only at the feed's origin.
    """
    stand_ins = {
        spelling: f"${{{secret.variable}}}" if secret.kind == "address" else REDACTED
        for secret in secrets
        for spelling in spellings(_telling_parts(secret))
    }
    for spelling in sorted(stand_ins, key=len, reverse=True):
        stand_in = stand_ins[spelling]
        for encoding in ("utf-8", "utf-16-le"):
            old, new = (text.encode(encoding, "replace") for text in (spelling, stand_in))
            reply.body = reply.body.replace(old, new)
            reply.raw_headers = [(name, v.replace(old, new)) for name, v in reply.raw_headers]
        reply.headers = {name: v.replace(spelling, stand_in) for name, v in reply.headers.items()}


def _telling_parts(secret: Secret) -> set[str]:
    value = os.environ.get(secret.variable, "").strip()
    parts = {value, unquote(value)}
    if secret.kind == "basic":
        parts |= {value.partition(":")[2], _base64(value)}
    elif secret.kind == "header":
        parts.add(value.rpartition(" ")[2])  # It may start with a scheme, such as "Token".
    return parts


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
