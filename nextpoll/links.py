"""Decides whether a fetched address may be shown as a link."""

from urllib.parse import urlsplit


def web_url(url: str | None) -> str:
    """Return a fetched URL only if it is fit for an ``href``: ``javascript:`` is not."""
    try:
        return url if url and urlsplit(url).scheme in ("http", "https") else ""
    except ValueError:
        return ""
