"""Posts that arrive without a poller, and receivers of alerts."""

import email
import email.policy
import json
import time
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from nextpoll.posts import Post
from tests.support.http import Response, Server
from warehouse.feeds.tags import add_tags
from warehouse.feeds.web import keys_by_url, watch_urls
from warehouse.posts import store_posts

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


def address(feed):
    return f"https://{feed}.example/feed"


def arrive(workspace, feed, *posts, now=None, tags=(), title=None, dataset="default"):
    """Store posts, or texts as posts of this moment, in a feed. Returns the feed's key."""
    now, url = now or int(time.time()), address(feed)
    found = [Post(each, now, text=each) if isinstance(each, str) else each for each in posts]
    with workspace.database.write() as connection:
        watch_urls(connection, dataset, {url: title or feed}, 0)
        key = keys_by_url(connection, dataset, [url])[url]
        add_tags(connection, dataset, {key: tags})
        store_posts(connection, dataset, {key: found}, now)
    return key


class Hook(Server):
    """A webhook that answers with ``status``. ``taken`` are the messages that got a 200."""

    def __init__(self, port=0):
        super().__init__(self._take, port=port)
        self.status, self.taken = 200, []

    def _take(self, request):
        if (status := self.status) == 200:
            self.taken.append(json.loads(request.body))
        return Response(status=status)


def mail_address(port):
    return f"mailto://127.0.0.1:{port}?from=nextpoll@example.org&to=desk@example.org"


@contextmanager
def mailbox(port):
    """Run an SMTP server, and yield the list of the mails that it gets."""
    mails = []

    class Handler:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    controller = Controller(
        Handler(), "127.0.0.1", port, ready_timeout=60, server_hostname="localhost"
    )
    controller.start()
    try:
        yield mails
    finally:
        controller.stop()
