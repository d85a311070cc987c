"""Runs at the start of every Python process that a test starts, directly or not."""

import gc
import os

# At the default of 700, a fifth of the time of importing Dagster goes into looking for cycles.
gc.set_threshold(50_000)

if folder := os.environ.get("NEXTPOLL_TEST_FORK_SERVERS"):
    from stand_in import stand_in

    stand_in(folder)

if os.environ.get("NEXTPOLL_TEST_CLOCK"):
    import clock

    clock.install()
    clock.follow_environment()
