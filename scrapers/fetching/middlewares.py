"""Scrapy's redirects and decompression, made to fail with a ``FetchError`` and leak nothing."""

from urllib.parse import parse_qsl, urlsplit

from scrapy import Request
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from scrapers.fetching.credentials import CREDENTIAL_PARAMETERS
from scrapers.fetching.errors import Failure, FetchError, too_large

_HARMLESS_HEADERS = {
    b"accept",
    b"accept-encoding",
    b"accept-language",
    b"content-type",
    b"if-modified-since",
    b"if-none-match",
    b"user-agent",
}


class BoundedDecompression(HttpCompressionMiddleware):
    def process_response(  # type: ignore[override]  # Without the deprecated "spider".
        self, request: Request, response: Response
    ) -> Request | Response:
        if not response.body or b"Content-Encoding" not in response.headers:
            return response
        try:
            return super().process_response(request, response)
        except IgnoreRequest:
            raise too_large(request.meta.get("download_maxsize", self._max_size)) from None
        except Exception:  # Each of the four codecs has errors of its own.
            raise FetchError(Failure.BAD_RESPONSE, "its compression is corrupt") from None


class SafeRedirects(RedirectMiddleware):
    """Leaves credentials behind when a redirect leads to another origin."""

    def _engine_started(self) -> None:
        """No Referer is ever sent, so the middleware for it is not missed."""

    def process_response(  # type: ignore[override]  # Without the deprecated "spider".
        self, request: Request, response: Response
    ) -> Request | Response:
        if not 300 < response.status < 400:
            return response
        try:
            onward = super().process_response(request, response)
        except IgnoreRequest:
            message = f"it redirects more than {self.max_redirect_times} times"
            raise FetchError(Failure.TOO_MANY_REDIRECTS, message) from None
        except ValueError:
            raise FetchError(Failure.INVALID_URL, "it redirects to an invalid URL") from None
        if isinstance(onward, Response) or urlsplit(onward.url)[:2] == urlsplit(request.url)[:2]:
            return onward
        onward.meta.pop("download_slot", None)  # It now waits its turn at the new host.
        headers = {
            name: values
            for name, values in onward.headers.items()
            if name.lower() in _HARMLESS_HEADERS
        }
        return onward.replace(url=_without_credentials(onward.url, request.url), headers=headers)


def _without_credentials(url: str, origin: str) -> str:
    """Servers often copy the query into ``Location``. An upgrade to HTTPS may keep it."""
    source, target = urlsplit(origin), urlsplit(url)
    if (target.scheme, target.netloc) == ("https", source.netloc):
        return url
    sent = {pair for pair in parse_qsl(source.query) if pair[0].lower() in CREDENTIAL_PARAMETERS}
    kept = [part for part in target.query.split("&") if sent.isdisjoint(parse_qsl(part))]
    return target._replace(query="&".join(kept)).geturl() if sent else url
