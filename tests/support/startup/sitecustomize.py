"""Runs at the start of every Python process that a test starts, directly or not."""

import gc
import os
import sys
import time

# At the default of 700, a fifth of the time of importing Dagster goes into looking for cycles.
gc.set_threshold(50_000)

if clock := os.environ.get("NEXTPOLL_TEST_CLOCK"):  # A file with the seconds that it is off by.
    real, offset = time.time, os.open(clock, os.O_RDONLY)
    time.time = lambda: real() + int(os.pread(offset, 12, 0))
elif (address := os.environ.get("NEXTPOLL_TEST_FORK_SERVER")) and sys.orig_argv[-2:] == [
    *("-m", "scrapers.fetching.child")
]:
    from fork_server import stand_in

    stand_in(address)
