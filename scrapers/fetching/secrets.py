"""The secrets of feeds, by the names of their variables. Only `signing` uses their values."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Literal

from nextpoll.errors import NextpollError
from nextpoll.webpages.urls import canonical_url, origin_of
from scrapers.fetching.errors import Failure, FetchError

_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,99}"
PLACEHOLDER = re.compile(rf"(?:\$|%24)(?:\{{|%7[Bb])({_VARIABLE})(?:\}}|%7[Dd])")
_HEADER = re.compile(r"([A-Za-z][\w-]{0,99}) ?[:=] ?(\S+)", re.ASCII)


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
    named = [Secret("", "address", name) for name in dict.fromkeys(PLACEHOLDER.findall(url))]
    origin = (
        origin_of(canonical) if (named or in_headers) and (canonical := canonical_url(url)) else ""
    )
    return [replace(secret, origin=origin) for secret in (*in_headers, *named)]


def secrets_to_json(secrets: Sequence[Secret]) -> str | None:
    return json.dumps(list(map(asdict, secrets))) if secrets else None


@lru_cache(maxsize=1024)
def secrets_from_json(text: str | None) -> tuple[Secret, ...]:
    return tuple(Secret(**values) for values in json.loads(text or "[]"))
