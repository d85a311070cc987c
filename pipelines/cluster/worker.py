"""A worker: a Celery worker for steps, which also answers the calls of ``assets.sharing``."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from celery import Task, signals
from celery.exceptions import Ignore
from dagster._serdes import pack_value
from dagster_celery.tasks import create_task

from pipelines.cluster.steps import celery_app
from pipelines.instance import open_instance
from warehouse.broker import Broker, unique_name
from warehouse.workspace import Workspace

_LOOK_AGAIN_SECONDS = 0.5


def serve_worker(workspace: Workspace, broker: Broker, slots: int) -> int:
    """Work until stopped, and return the exit status."""
    name = unique_name(socket.gethostname())
    with open_instance(workspace) as instance:
        own_instance = pack_value(instance.get_ref())
    workspace.close()  # Connections must not be shared with the forked slots.
    # Celery puts the working directory on the import path, where a user's assets.py would win.
    os.environ.update(workspace.child_environment())
    os.chdir(workspace.dagster_home)

    class ClaimedTask(Task):  # type: ignore[misc]
        def __call__(self, packed: Any, job: Any) -> Any:
            if not broker.claim(self.request.id, name):
                raise Ignore
            # The sender's instance has the same database, but folders of another machine.
            return self.run({**packed, "instance_ref": own_instance}, job)

    def begin(**_: Any) -> None:
        threading.Thread(target=_answer_calls, args=(broker, name), daemon=True).start()
        print(f"Worker {name} is ready.", flush=True)

    app = celery_app(broker)
    create_task(app, base=ClaimedTask, shared=False)
    signals.worker_ready.connect(begin)
    quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
    worker = app.Worker(hostname=name, concurrency=slots, loglevel="WARNING", **quiet)
    with broker.worker(name):
        worker.start()
    return int(worker.exitcode or 0)


def _answer_calls(broker: Broker, worker: str) -> None:
    helpers: dict[str, subprocess.Popen[str]] = {}
    while True:
        with suppress(broker.Unavailable):
            calls = broker.present("call")
            for call in calls.keys() - helpers.keys():
                command = [sys.executable, "-P", "-m", "pipelines.cluster.helper"]
                note = json.dumps([call, worker, calls[call], os.getpid()])
                helpers[call] = subprocess.Popen([*command, note], text=True)
            for call, helper in list(helpers.items()):
                if helper.poll() is not None and call not in calls:
                    del helpers[call]
        time.sleep(_LOOK_AGAIN_SECONDS)
