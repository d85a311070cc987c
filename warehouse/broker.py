"""What the machines of a cluster know of each other. It lives in Redis, and none of it lasts."""

import json
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.times import WEEK
from warehouse.postgres import is_postgres
from warehouse.workspace import Workspace

_PREFIX = "nextpoll"
_SIGNS_PER_SILENCE = 6


def broker_url() -> str | None:
    return os.environ.get("NEXTPOLL_BROKER_URL") or None


class Broker:
    """Tracks the processes of a cluster, each of which is present while it keeps saying so."""

    def __init__(self, workspace: Workspace) -> None:
        self.url = broker_url() or ""
        self._workspace = workspace
        self.settings = workspace.config.workers
        if not self.url.startswith(("redis://", "rediss://")):
            raise NextpollError(
                "Workers need Redis. Set NEXTPOLL_BROKER_URL to redis://HOST:PORT/0."
            )
        if not is_postgres(workspace.database_url):
            raise NextpollError(
                "Workers need PostgreSQL. Set NEXTPOLL_DATABASE_URL, or unset NEXTPOLL_BROKER_URL."
            )
        try:
            import redis
        except ImportError:
            raise NextpollError("Workers need nextpoll's 'scale' extra. Install it.") from None
        self.Unavailable = redis.RedisError
        try:
            self._redis: Any = redis.Redis.from_url(
                self.url, decode_responses=True, socket_timeout=30
            )
            self._redis.ping()
        except (redis.RedisError, ValueError) as error:
            cause = error if isinstance(error, redis.RedisError) else "it is not a valid URL"
            raise NextpollError(
                f"Cannot use Redis: {str(cause).rstrip('.')}. Check NEXTPOLL_BROKER_URL."
            ) from None

    @contextmanager
    def presence(self, kind: str, name: str, note: Any = None) -> Iterator[None]:
        key, silence = f"{_PREFIX}:{kind}:{name}", self.settings.silence_seconds
        left = threading.Event()

        def renew() -> None:
            self._redis.set(key, json.dumps(note), ex=silence)

        def keep_renewing() -> None:
            while not left.wait(silence / _SIGNS_PER_SILENCE):
                with suppress(self.Unavailable):
                    renew()

        renew()
        thread = threading.Thread(target=keep_renewing, daemon=True)
        thread.start()
        try:
            yield
        finally:
            left.set()
            thread.join()
            with suppress(self.Unavailable):
                self._redis.delete(key)

    @contextmanager
    def worker(self, name: str) -> Iterator[None]:
        """Be present as a worker, with a mark in the artifacts for ``check_workers`` to find."""
        self._workspace.artifacts.write_bytes(f"workers/{name}", b"")
        with self.presence("worker", name, version("nextpoll")):
            yield
        self._workspace.artifacts.remove(f"workers/{name}")

    def check_workers(self) -> None:
        for name, its_version in self.present("worker").items():
            if its_version != version("nextpoll"):
                raise NextpollError(
                    f"The worker {name} runs nextpoll {its_version}. Use one version for all."
                )
            if not self._workspace.artifacts.exists(f"workers/{name}"):
                raise NextpollError(
                    f"The worker {name} keeps its artifacts elsewhere. "
                    "Give all machines the same NEXTPOLL_ARTIFACTS_URL."
                )

    def is_present(self, kind: str, name: str) -> bool:
        return bool(self._redis.exists(f"{_PREFIX}:{kind}:{name}"))

    def present(self, kind: str) -> dict[str, Any]:
        """Return the notes of all that are present, by name."""
        start = f"{_PREFIX}:{kind}:"
        notes = {key: self._redis.get(key) for key in self._redis.scan_iter(f"{start}*", 1000)}
        return {key.removeprefix(start): json.loads(note) for key, note in notes.items() if note}

    def claim(self, work: str, holder: str) -> bool:
        """Claim some work. Only the first to ask gets True, however often it is handed out."""
        return bool(self._redis.set(f"{_PREFIX}:claim:{work}", holder, nx=True, ex=WEEK))

    def claimant(self, work: str) -> str | None:
        holder: str | None = self._redis.get(f"{_PREFIX}:claim:{work}")
        return holder

    def answer(self, call: str, helper: str, outcome: Any) -> None:
        key = f"{_PREFIX}:answers:{call}"
        self._redis.pipeline().hset(key, helper, json.dumps(outcome)).expire(key, WEEK).execute()

    def answers(self, call: str) -> dict[str, Any]:
        stored = self._redis.hgetall(f"{_PREFIX}:answers:{call}")
        return {helper: json.loads(outcome) for helper, outcome in stored.items()}


def unique_name(stem: str) -> str:
    return f"{stem}-{uuid.uuid4().hex[:8]}"
