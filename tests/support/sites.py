"""Web sites on loopback: a folder, a case of ``tests/cases/sites``, or a dictionary of pages."""

import contextlib
import gzip
import json
import mimetypes
import zlib
from urllib.parse import unquote

from tests.support import CASES
from tests.support.http import Response, Server

HTML = {"Content-Type": "text/html"}
NOT_FOUND = Response("<title>Missing</title>", 404, HTML)


def html(title, *links, head="", body=""):
    anchors = " ".join(f'<a href="{link}">to {link}</a>' for link in links)
    return f"<!doctype html><title>{title}</title>{head}<h1>{title}</h1>{body}<p>{anchors}"


def redirect(location, status=301):
    return Response("", status, {"Location": location})


def with_validator(request, body, headers=HTML):
    """200 with an ETag, or 304 if the request has it already."""
    body = body.encode() if isinstance(body, str) else body
    etag = f'"{zlib.crc32(body):x}"'
    if request.headers.get("If-None-Match") == etag:
        return Response(b"", 304, {"ETag": etag})
    return Response(body, 200, {**headers, "ETag": etag})


def serve_pages(pages, host="127.0.0.1", otherwise=NOT_FOUND):
    """``pages``, which may change, maps targets to HTML, a ``Response`` or a function for one."""

    def respond(request):
        page = pages.get(request.target, otherwise)
        page = page(request) if callable(page) else page
        return with_validator(request, page) if isinstance(page, str | bytes) else page

    return Server(respond, host)


def serve_folder(folder, host="127.0.0.1", compressed=(), content_types=None):
    """Files with ETags and no charset header. ``{{BASE}}`` in them becomes the server's URL."""

    def respond(request):
        path = folder / unquote(request.path).lstrip("/")
        path = path / "index.html" if request.path.endswith("/") else path
        if not path.is_file():
            return NOT_FOUND
        body = path.read_bytes().replace(b"{{BASE}}", server.url.encode())
        if request.path in compressed:
            body = gzip.compress(body, mtime=0)
        guessed = mimetypes.guess_type(path)[0] or "application/octet-stream"
        content_type = (content_types or {}).get(request.path, guessed)
        return with_validator(request, body, {"Content-Type": content_type})

    server = Server(respond, host)
    return server


@contextlib.contextmanager
def serve_case(name):
    """Yields the server and the contents of the case's ``expected.json``."""
    case = CASES / "sites" / name
    expected = json.loads((case / "expected.json").read_text("utf-8"))
    serving = {
        "compressed": expected.get("gzip", ()),
        "content_types": expected.get("content_types"),
    }
    with serve_folder(case / "www", **serving) as server:
        yield server, expected
