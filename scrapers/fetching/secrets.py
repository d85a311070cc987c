"""The secrets of feeds. Only the client ever holds their values.

It puts them into each request to their own origin, and takes them out of each reply. So nothing
above the client can store or show one, even if a server repeats it.
"""

import base64
import html
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Literal
from urllib.parse import quote, quote_plus, unquote

from nextpoll.errors import NextpollError
from nextpoll.webpages.urls import canonical_url, origin_of
from scrapers.fetching.credentials import REDACTED, SHORTEST_SECRET
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.messages import Outgoing, Reply

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,99}"
_PLACEHOLDER = re.compile(rf"(?:\$|%24)(?:\{{|%7[Bb])({_VARIABLE})(?:\}}|%7[Dd])")
_HEADER = re.compile(r"([A-Za-z][\w-]{0,99}) ?[:=] ?(\S+)", re.ASCII)
_AUTHORITY = re.compile(r"[^/]*//[^/?]*")
_KEPT_IN_ADDRESSES = "%/:@!$&'()*+,;=?"


@dataclass(frozen=True, slots=True)
class Secret:
    """Names an environment variable, and says where and how its value is sent."""

    origin: str
    kind: Literal["basic", "bearer", "header", "address"]
    variable: str
    header: str = "Authorization"

    def is_for(self, url: str) -> bool:
        """Tell whether the URL is at the secret's origin, or at its upgrade to HTTPS."""
        origin = origin_of(canonical) if (canonical := canonical_url(url)) else ""
        return origin in (self.origin, self.origin.replace("http://", "https://", 1))

    def value(self) -> str:
        value = os.environ.get(self.variable, "").strip()
        if not value:
            problem = "is not set. Set it for every process that fetches"
        elif not value.isprintable():
            problem = "holds a line break or another control character"
        elif self.kind == "basic" and ":" not in value:
            problem = "must hold USER:PASSWORD"
        else:
            return value
        raise FetchError(Failure.SECRET, f"the variable {self.variable} {problem}", unsent=True)


def header_secrets(basic: str | None, bearer: str | None, headers: Sequence[str]) -> list[Secret]:
    """Read the options that name secrets, which have no origin yet.

    No message repeats an option, since a user may have written the secret in place of its name.
    """
    if basic and bearer:
        raise NextpollError("A feed takes one kind of login. Give either --basic or --bearer.")
    secrets = [Secret("", "basic", basic)] if basic else []
    secrets += [Secret("", "bearer", bearer)] if bearer else []
    for header in headers:
        if not (written := _HEADER.fullmatch(header.strip())):
            raise NextpollError("Write --header as NAME:VARIABLE, such as X-Api-Key:NEWS_KEY.")
        secrets.append(Secret("", "header", written[2], written[1]))
    for secret in secrets:
        if not (re.fullmatch(_VARIABLE, secret.variable) and os.environ.get(secret.variable)):
            raise NextpollError(
                f"The {secret.kind} secret does not name an environment variable that is set. "
                "Export the secret, and give the variable's name without a $."
            )
    return secrets


def secrets_for(url: str, in_headers: Sequence[Secret]) -> list[Secret]:
    """Bind secrets to the origin of an address, with those that it names as ``${NAME}``."""
    named = [Secret("", "address", name) for name in dict.fromkeys(_PLACEHOLDER.findall(url))]
    origin = (
        origin_of(canonical) if (named or in_headers) and (canonical := canonical_url(url)) else ""
    )
    return [replace(secret, origin=origin) for secret in (*in_headers, *named)]


def secrets_to_json(secrets: Sequence[Secret]) -> str | None:
    return json.dumps(list(map(asdict, secrets))) if secrets else None


@lru_cache(maxsize=1024)
def secrets_from_json(text: str | None) -> tuple[Secret, ...]:
    return tuple(Secret(**values) for values in json.loads(text or "[]"))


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
    rest = _PLACEHOLDER.sub(lambda name: in_address.get(name[1], name[0]), request.url[start:])
    return replace(request, url=request.url[:start] + rest, headers=headers)


def scrub(reply: Reply, secrets: Sequence[Secret]) -> None:
    """Take the secrets out of a reply. One of an address gives way to its ``${NAME}``.

    So the links of a feed that repeats its token keep working, and only at the feed's origin.
    """
    stand_ins = {
        spelling: f"${{{secret.variable}}}" if secret.kind == "address" else REDACTED
        for secret in secrets
        for spelling in _spellings(secret)
    }
    for spelling in sorted(stand_ins, key=len, reverse=True):
        stand_in = stand_ins[spelling]
        for encoding in ("utf-8", "utf-16-le"):
            old, new = (text.encode(encoding, "replace") for text in (spelling, stand_in))
            reply.body = reply.body.replace(old, new)
            reply.raw_headers = [(name, v.replace(old, new)) for name, v in reply.raw_headers]
        reply.headers = {name: v.replace(spelling, stand_in) for name, v in reply.headers.items()}


def _spellings(secret: Secret) -> Iterator[str]:
    value = os.environ.get(secret.variable, "").strip()
    parts = {value, unquote(value)}
    if secret.kind == "basic":
        parts |= {value.partition(":")[2], _base64(value)}
    elif secret.kind == "header":
        parts.add(value.rpartition(" ")[2])  # It may start with a scheme, such as "Token".
    for part in parts:
        if len(part) >= SHORTEST_SECRET:
            yield from (part, quote(part), quote(part, safe=""), quote_plus(part))
            yield from (html.escape(part), part.replace("/", "\\/"), json.dumps(part)[1:-1])


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
