"""Takes credentials out of text that is about to be shown or stored."""

import os
import re
from urllib.parse import quote, quote_plus

REDACTED = "REDACTED"
CREDENTIAL_PARAMETERS = frozenset(
    {"access_token", "api_key", "apikey", "appsecret_proof", "client_secret", "key", "token"}
)

# Removing anything shorter would damage posts, and it can hardly be a credential.
SHORTEST_SECRET = 6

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
    for name, secret in os.environ.items():
        if len(secret) >= SHORTEST_SECRET and _SECRET_VARIABLE.fullmatch(name):
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(spelling, REDACTED)
    return without_password(_IN_QUERY.sub(rf"\1{REDACTED}", text))


def without_password(text: str) -> str:
    return _IN_AUTHORITY.sub(rf"\1{REDACTED}@", text)
