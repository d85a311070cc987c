"""A Jetstream of either version, which tells of the posts of a Bluesky double."""

import asyncio
import json
import threading

from aiohttp import web

from tests.support.platforms.base import stamp

PATHS = {1: "/subscribe", 2: "/xrpc/network.bsky.jetstream.subscribeEvents"}
_PARAMETERS = {
    1: {"wantedCollections", "wantedDids", "cursor", "requireHello"},
    2: {"collections", "dids", "kinds", "cursor"},
}
_LEAST_TIMESTAMP = 10**15


class JetstreamDouble:
    """``with JetstreamDouble(bluesky, 1) as stream``: a server on loopback at ``stream.url``.

    It hangs up after ``drop_after`` messages of a connection, and at once while it ``is_down``.
    With ``repeats``, it follows each message with the one before and itself again. The first
    ``forgotten`` events cannot be replayed: version 1 then clamps a cursor, and version 2 refuses.
    """

    def __init__(self, bluesky, version):
        self._bluesky, self._version = bluesky, version
        self._events, self._last_us = [], 0
        self.drop_after, self.repeats, self.is_down, self.forgotten = None, False, False, 0
        self.connections, self.violations, self.listeners = [], [], 0
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        app = web.Application()
        app.router.add_get(PATHS[self._version], self._serve)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"ws://127.0.0.1:{self._runner.addresses[0][1]}{PATHS[self._version]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert failure or not self.violations, self.violations

    def publish(self, account, **details):
        entry = account.publish(int(self._bluesky.clock()), **details)
        record = {"text": entry.text}
        if entry.repost_of:
            record = {"subject": {"uri": self._bluesky.post_id(entry.repost_of)}}
        self._commit(entry, "create", record={**record, "createdAt": stamp(entry.at)})
        return entry

    def delete(self, account, entry):
        account.posts.remove(entry)
        self._commit(entry, "delete")

    def suspend(self, account):
        account.state = "suspended"
        self._add(self._bluesky.source(account), "account", {"account": {"active": False}})

    def forget(self):
        self.forgotten = len(self._events)

    def _commit(self, entry, operation, **more):
        did, collection, key = self._bluesky.post_id(entry).removeprefix("at://").split("/")
        commit = {"operation": operation, "collection": collection, "rkey": key, **more}
        self._add(did, "commit", {"commit": commit} if self._version == 1 else commit)

    def _add(self, did, kind, fields):
        time_us = self._last_us = max(int(self._bluesky.clock() * 1e6), self._last_us + 10)
        message = {"did": did, "time_us": time_us, "kind": kind, **fields}
        if self._version == 2:
            name = f"network.bsky.jetstream.subscribeEvents#{kind}"
            payload = {"$type": name, "seq": len(self._events) + 1, "did": did, **fields}
            message = {"$type": "message", "payload": payload}
        self._events.append((time_us, did, json.dumps(message)))

    def _start(self, cursor):
        if cursor is None:
            return len(self._events)
        if self._version == 2 and int(cursor) < _LEAST_TIMESTAMP:
            if int(cursor) <= self.forgotten:
                raise web.HTTPBadRequest(text='{"error": "CursorTooOld"}')
            return int(cursor) - 1
        return max(sum(time_us < int(cursor) for time_us, *_ in self._events), self.forgotten)

    async def _serve(self, request):
        query = request.query
        if unknown := query.keys() - _PARAMETERS[self._version]:
            self.violations.append(f"unknown parameters {sorted(unknown)}")
        place, sent = self._start(query.get("cursor")), 0
        wanted = query.getall("wantedDids" if self._version == 1 else "dids", [])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        if "requireHello" in query:
            wanted = (await socket.receive_json())["payload"]["wantedDids"]
        self.connections.append((query.get("cursor"), wanted))
        closed = asyncio.ensure_future(socket.receive())  # This also answers pings.
        self.listeners += 1
        try:
            while not (closed.done() or self.is_down or sent == self.drop_after):
                if place == len(self._events):
                    await asyncio.sleep(0.01)
                    continue
                numbers = (
                    [place, max(place - 1, self.forgotten), place] if self.repeats else [place]
                )
                if not wanted or self._events[place][1] in wanted:
                    for number in numbers:
                        await socket.send_str(self._events[number][2])
                    sent += 1
                place += 1
        except ConnectionError:
            pass
        finally:
            self.listeners -= 1
            closed.cancel()
            if request.transport:
                request.transport.close()
        return socket
