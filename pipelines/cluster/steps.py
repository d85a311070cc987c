"""Sends steps to Celery workers, and sends them again when a worker dies.

dagster-celery alone would wait for ever for a step whose worker is gone. Celery's own remedy, the
visibility timeout, must outlast the longest step, so here workers are watched instead.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import dagster as dg
from celery import Celery
from celery.exceptions import TaskRevokedError, WorkerLostError
from dagster._core.execution.retries import RetryMode
from dagster._grpc.types import ExecuteStepArgs
from dagster._serdes import pack_value
from dagster_celery.config import TASK_EXECUTE_PLAN_NAME
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task

from nextpoll import terminal
from nextpoll.errors import NextpollError
from warehouse.broker import Broker, broker_url, unique_name
from warehouse.workspace import Workspace

_SETTINGS = {
    "broker_connection_retry_on_startup": True,
    "worker_disable_prefetch": True,  # A waiting step goes to whichever worker is free first.
    "worker_enable_remote_control": False,
    "worker_redirect_stdouts": False,
}


def celery_app(broker: Broker) -> Celery:
    return make_app(CeleryExecutor.for_cli(broker.url, broker.url, None, _SETTINGS).app_args())


class WorkersExecutor(CeleryExecutor):  # type: ignore[misc]
    def __init__(self, local: dg.Executor, needs_workers: Callable[[Iterable[str]], bool]) -> None:
        super().__init__(RetryMode.ENABLED, broker_url(), broker_url(), None, _SETTINGS)
        self._local, self._needs_workers = local, needs_workers

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        if self._needs_workers(execution_plan.step_keys_to_execute):
            self._broker = Broker(Workspace.from_environment())
            self._broker.check_workers()
            yield from core_celery_execution_loop(plan_context, execution_plan, self._submit)
        else:
            yield from self._local.execute(plan_context, execution_plan)

    def _submit(self, app: Celery, context: Any, step: Any, *placing: Any) -> Any:
        *_, known_state = placing
        arguments = ExecuteStepArgs(
            job_origin=context.reconstructable_job.get_python_origin(),
            run_id=context.dagster_run.run_id,
            step_keys_to_execute=[step.key],
            instance_ref=context.instance.get_ref(),
            retry_mode=self.retries.for_inner_plan(),
            known_state=known_state,
        )
        execute = app.tasks.get(TASK_EXECUTE_PLAN_NAME) or create_task(app, shared=False)
        task = execute.si(pack_value(arguments), context.reconstructable_job.to_dict())
        if not self._needs_workers([step.key]):
            return task.apply()
        return _WatchedStep(self._broker, task, step.key, context.log.warning)


class _WatchedStep:
    """Stands in for Celery's result of a step, over all its attempts."""

    def __init__(self, broker: Broker, task: Any, key: str, warn: Callable[[str], None]) -> None:
        self._broker, self._task, self._key, self._warn = broker, task, key, warn
        self._attempts = 0
        self._ending: Exception | None = None
        self._begin()

    def _begin(self) -> None:
        self._attempts += 1
        self._id, self._sent_at = unique_name(self._key), -math.inf
        self._worker: str | None = None
        self._offer()

    def _offer(self) -> None:
        """Send the step until it is claimed, since a worker may die with the message in hand."""
        if time.monotonic() - self._sent_at > self._broker.settings.silence_seconds:
            if not self._broker.present("worker"):
                self._tell(f"{self._key} waits for a worker. Start one with 'nextpoll worker'.")
            self._result = self._task.apply_async(task_id=self._id, queue="dagster")
            self._sent_at = time.monotonic()

    def ready(self) -> bool:
        if self._ending:
            return True
        if self._worker is None:
            self._worker = self._broker.claimant(self._id)
            if self._worker is None:
                self._offer()
                return False
            terminal.say(f"{self._key} runs on {self._worker}.")
        # In this order, or a worker that finished and then left would seem to have died at work.
        alive = self._broker.is_present("worker", self._worker)
        if self._result.ready():
            if not isinstance(self._result.result, WorkerLostError):
                return True
        elif alive:
            return False
        if self._attempts < self._broker.settings.attempts:
            self._tell(f"{self._worker} died during {self._key}, which is tried again.")
            self._begin()
        else:
            self._ending = NextpollError(
                f"Workers died during {self._key} in all {self._attempts} attempts. "
                "See their logs; they may need more memory."
            )
        return self._ending is not None

    def get(self) -> Any:
        if self._ending:
            raise self._ending
        return self._result.get()

    def revoke(self) -> None:
        """Keep workers from starting the step. One that has started runs to its end, unwatched."""
        self._broker.claim(self._id, "nobody")
        self._ending = TaskRevokedError()

    def _tell(self, message: str) -> None:
        self._warn(message)
        terminal.warn(message)
