# Copied into a new workspace; edit the copy there.
telemetry:
  enabled: false

nux:  # The sign-up dialog of a first visit.
  enabled: false

run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    max_concurrent_runs: 4
    dequeue_interval_seconds: 1

# Fails runs that never start or never finish cancelling.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30

# The days for which the ticks of schedules and sensors are kept.
retention:
  schedule:
    purge_after_days: {skipped: 2, started: 30, failure: 30, success: 30}
  sensor:
    purge_after_days: {skipped: 2, started: 30, failure: 30, success: 30}
