"""Takes credentials out of text that is about to be shown or stored."""

import html
import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

REDACTED = "REDACTED"
CREDENTIAL_PARAMETERS = frozenset(
    {"access_token", "api_key", "apikey", "appsecret_proof", "client_secret", "key", "token"}
)

# Removing anything shorter would damage posts, and it can hardly be a credential.
_SHORTEST_SECRET = 6

_SECRET_VARIABLE = re.compile(
    r"(NEXTPOLL|MASTODON|BLUESKY|YOUTUBE|X|FACEBOOK)_.*(TOKEN|KEY|SECRET|PASSWORD|WEBHOOK).*"
    r"|NEXTPOLL_CHANNEL_.*"
)
_IN_QUERY = re.compile(
    rf"((?:[?&]|\\u0026)(?:{'|'.join(sorted(CREDENTIAL_PARAMETERS))})=)(?!\$\{{)[^&#\s\"'<>\\]+",
    re.I,
)
_IN_AUTHORITY = re.compile(r"(://)[^/?#@\s:]*:[^/?#@\s]*@")


def redact(text: str) -> str:
    """Hide the environment's secrets, and whatever sits where URLs carry credentials."""
    secrets = (value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name))
    return without_password(_IN_QUERY.sub(rf"\1{REDACTED}", hide(text, secrets)))


def hide(text: str, secrets: Iterable[str]) -> str:
    for spelling in spellings(secrets):
        text = text.replace(spelling, REDACTED)
    return text


def spellings(secrets: Iterable[str]) -> list[str]:
    """List the secrets as text, URLs, HTML and JSON write them.

    The longest come first, since hiding a part of one would leave its rest visible.
    """
    found: set[str] = set()
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            raw = secret.encode(errors="surrogateescape")
            found |= {secret, quote(raw), quote(raw, safe=""), quote_plus(raw)}
            found |= {html.escape(secret), secret.replace("/", "\\/"), json.dumps(secret)[1:-1]}
    return sorted(found, key=lambda spelling: (-len(spelling), spelling))


def without_password(text: str) -> str:
    return _IN_AUTHORITY.sub(rf"\1{REDACTED}@", text)
