"""Dagster's daemon, prompter with backfills and cheaper at rest. ``pipelines.ui`` starts it."""

import os
import time
from typing import Any

from dagster._daemon import controller, sensor
from dagster._daemon.cli import main
from dagster._grpc import client

from pipelines.web.addresses import APP_VARIABLE

_RELOAD_SECONDS = 3600


class _Controller(controller.DagsterDaemonController):
    """Dagster starts its code server anew every minute, which costs a tenth of a core."""

    _checked_at = 0.0

    def check_workspace_freshness(self, last_workspace_update_time: float) -> float:
        now = time.time()
        if now - self._checked_at < controller.RELOAD_WORKSPACE_INTERVAL:
            return last_workspace_update_time
        self._checked_at = now
        if now - last_workspace_update_time < _RELOAD_SECONDS and self._code_server_answers():
            return last_workspace_update_time
        return super().check_workspace_freshness(last_workspace_update_time)

    def _code_server_answers(self) -> bool:
        locations: Any = self._workspace_process_context.create_request_context().code_locations
        try:
            return bool([location.client.ping("") for location in locations])
        except Exception:
            return False


if __name__ == "__main__":
    # Otherwise a backfill seems to do nothing for 30 seconds. Dagster has no setting for it.
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3
    controller.DagsterDaemonController = _Controller  # type: ignore[misc]
    if os.environ.get(APP_VARIABLE):  # 'nextpoll up' runs for months, mostly unattended.
        sensor.MIN_INTERVAL_LOOP_TIME = 20
    client.CLIENT_HEARTBEAT_INTERVAL = 4  # Its code server waits 20 seconds for one.
    main()
