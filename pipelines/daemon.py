"""Dagster's daemon, which looks at backfills more often. ``pipelines.ui`` starts it."""

from dagster._daemon import controller
from dagster._daemon.cli import main

if __name__ == "__main__":
    # Otherwise a backfill seems to do nothing for 30 seconds. Dagster has no setting for it.
    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3
    main()
