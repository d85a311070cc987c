"""Where a redirect leads, and what may be sent there."""

from dataclasses import replace
from urllib.parse import parse_qsl, urljoin, urlsplit

from w3lib.url import safe_url_string

from scrapers.fetching.credentials import CREDENTIAL_PARAMETERS
from scrapers.fetching.errors import Failure, FetchError
from scrapers.fetching.messages import Outgoing, Reply

REDIRECT_STATUSES = (301, 302, 303, 307, 308)

_HARMLESS_HEADERS = {
    "accept",
    "accept-encoding",
    "accept-language",
    "content-type",
    "user-agent",
}
# They speak of one address. Another page might answer 304 to them (RFC 9110, section 15.4).
_OF_ONE_ADDRESS = ("if-modified-since", "if-none-match", "cookie")


def redirected(request: Outgoing, reply: Reply) -> Outgoing | None:
    """Return the request that a redirect asks for. Credentials never go to another origin."""
    if reply.status not in REDIRECT_STATUSES or "location" not in reply.headers:
        return None
    location = [value for name, value in reply.raw_headers if name.lower() == b"location"][-1]
    try:
        url = urljoin(request.url, safe_url_string(location))
        source, target = urlsplit(request.url), urlsplit(url)
    except ValueError:
        raise FetchError(Failure.INVALID_URL, "it redirects to an invalid URL") from None
    if target.scheme not in ("http", "https"):
        return None
    headers = {
        name: v for name, v in request.headers.items() if name.lower() not in _OF_ONE_ADDRESS
    }
    if target[:2] != source[:2]:
        headers = {name: v for name, v in headers.items() if name.lower() in _HARMLESS_HEADERS}
        # Servers often copy the query into Location. Only an upgrade to HTTPS may keep it.
        if target[:2] != ("https", source.netloc):
            url = _without_credentials(url, source.query)
    if request.method not in ("GET", "HEAD") and reply.status <= 303 and not request.keeps_method:
        headers = {name: v for name, v in headers.items() if name.lower() != "content-type"}
        request = replace(request, method="GET", body=b"")
    return replace(request, url=url, headers=headers)


def _without_credentials(url: str, sent_query: str) -> str:
    target = urlsplit(url)
    sent = {pair for pair in parse_qsl(sent_query) if pair[0].lower() in CREDENTIAL_PARAMETERS}
    kept = [part for part in target.query.split("&") if sent.isdisjoint(parse_qsl(part))]
    return target._replace(query="&".join(kept)).geturl() if sent else url
