"""Faults of the warehouse, the network, the clock and the disk, done to a running command."""

import contextlib
import os
import resource
import sqlite3
import subprocess
import threading
import time

import psutil
import sqlalchemy as sa

from nextpoll.times import DAY, HOUR, MINUTE
from tests.support import group_of, kill_group, wait_until
from tests.support.http import Response, Server

UNSTORABLE = "unstorable"
HOSTS = 20
# Longer than one of the writer's tries. Set the variable to see the commands through longer faults.
FAULT_SECONDS = float(os.environ.get("NEXTPOLL_TEST_FAULT_SECONDS", 1.3))


class Network:
    """Servers on many hosts, whose requests wait until the test lets them through."""

    def __init__(self, respond, hosts):
        self._respond, self._changed = respond, threading.Condition()
        self._verdicts = []
        self.waiting, self.is_down, self.is_open = 0, False, False
        self.servers = [Server(None, f"127.0.0.{n + 1}") for n in range(hosts)]
        for server in self.servers:
            server.respond = lambda request, server=server: self._answer(server, request)
        self.refusing = Server(lambda _: Response(status=429, headers={"Retry-After": HOUR}))

    def __enter__(self):
        self._stack = contextlib.ExitStack()
        for server in (*self.servers, self.refusing):
            self._stack.enter_context(server)
        return self

    def __exit__(self, *_):
        self.change(is_open=True)
        self._stack.close()

    def change(self, **values):
        with self._changed:
            vars(self).update(values)
            self._changed.notify_all()

    def let_one_through(self, answer=None):
        self.change(_verdicts=[answer])
        wait_until(lambda: not self._verdicts)

    def _answer(self, server, request):
        if not request.path.startswith("/item"):  # Such as robots.txt, which is asked for first.
            return None if self.is_down else self._respond(server, request)
        with self._changed:
            self.waiting += 1
            self._changed.wait_for(lambda: self._verdicts or self.is_down or self.is_open)
            self.waiting -= 1
            answer = self._verdicts.pop() if self._verdicts else None
        return None if self.is_down else answer or self._respond(server, request)


class Faults:
    """Each fault is a context manager, and lasts as long as its block."""

    def __init__(self, workspace, tmp_path, monkeypatch):
        self._workspace, self._engine = workspace, workspace.database.engine
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        self._offset = os.open(tmp_path / "clock", os.O_WRONLY | os.O_CREAT)
        self.set_clock(0)
        monkeypatch.setenv("NEXTPOLL_TEST_CLOCK", str(tmp_path / "clock"))  # See startup/.

    def set_clock(self, offset):
        os.pwrite(self._offset, b"%12d" % offset, 0)

    def _execute(self, *statements):
        with self._workspace.database.write() as connection:
            for statement in statements:
                connection.execute(sa.text(statement))

    def refuse_rows(self, table, column):
        """The warehouse will never take a row of the table with ``UNSTORABLE`` in this column."""
        is_bad = f"{column} LIKE '%{UNSTORABLE}%'"
        if self.is_sqlite:
            self._execute(
                f"CREATE TRIGGER refusal BEFORE INSERT ON {table} WHEN NEW.{is_bad} "
                "BEGIN SELECT RAISE(ABORT, 'refused'); END"
            )
        else:
            self._execute(f"ALTER TABLE {table} ADD CHECK (NOT {is_bad})")

    @contextlib.contextmanager
    def lock(self, _process):
        if self.is_sqlite:
            path = self._workspace.home / "warehouse.sqlite"
            with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield
            return
        with contextlib.ExitStack() as stack:
            for table in ("datasets", "crawls", "host_turns"):  # Apart, or we could deadlock.
                connection = stack.enter_context(self._engine.begin())
                connection.exec_driver_sql(f"LOCK TABLE {table} IN EXCLUSIVE MODE")
            yield

    @contextlib.contextmanager
    def lost_database(self, process):
        """PostgreSQL drops all connections, and takes none. A file can only be locked."""
        if self.is_sqlite:
            with self.lock(process):
                yield
            return
        url, name = self._engine.url.set(database="postgres"), self._engine.url.database
        admin = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with admin.connect() as connection:
            connection.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            connection.exec_driver_sql(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            )
            try:
                yield
            finally:
                connection.exec_driver_sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    @contextlib.contextmanager
    def full_disk(self, process):
        """No file of the command can grow, or else PostgreSQL says that its own disk is full."""
        if self.is_sqlite:
            family = group_of(process)
            self._limit_files(family, 0)
            yield
            self._limit_files(family, resource.RLIM_INFINITY)
            return
        self._execute(
            "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END $$"
        )
        tables = ("datasets", "crawls", "host_turns")
        for table in tables:
            self._execute(
                f"CREATE TRIGGER no_space BEFORE INSERT OR UPDATE ON {table} "
                "EXECUTE FUNCTION no_space()"
            )
        yield
        for table in tables:
            self._execute(f"DROP TRIGGER no_space ON {table}")

    def _limit_files(self, family, size):
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.rlimit(psutil.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@contextlib.contextmanager
def watched(spawn, *command):
    """Yields a command's process, whose output is checked once it has been killed."""
    process = spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    process.lines = []
    reader = threading.Thread(target=lambda: process.lines.extend(process.stdout))
    reader.start()
    try:
        yield process
    finally:
        kill_group(process)
        reader.join()
        print("".join(process.lines))
    assert "Traceback" not in "".join(process.lines)


def run_gauntlet(spawn, cli, faults, network, *command, again=()):
    """Puts one run of a command through every fault, kills it, and runs it again to its end."""

    def await_request():
        # A poller may have to compile its policies first.
        wait_until(lambda: network.waiting or process.poll() is not None, seconds=300)
        assert process.poll() is None, "the command ended"

    with watched(spawn, *command) as process:
        for fault in (faults.lock, faults.lost_database, faults.full_disk):
            await_request()
            with fault(process):
                network.let_one_through()
                time.sleep(FAULT_SECONDS)
        await_request()
        network.let_one_through(Response(status=429, headers={"Retry-After": 1}))
        await_request()
        network.change(is_down=True)
        time.sleep(FAULT_SECONDS)
        network.change(is_down=False)
        for offset in (30 * DAY, -30 * DAY):
            faults.set_clock(offset)
            time.sleep(FAULT_SECONDS / 2)
            if network.waiting:
                network.let_one_through()
                time.sleep(FAULT_SECONDS / 2)
        assert process.poll() in (None, 0), "the command failed"
    network.change(is_open=True)
    faults.set_clock(15 * MINUTE)
    outcome = cli(*command, *again)
    assert "Traceback" not in outcome.err
    return outcome
