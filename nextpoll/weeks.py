"""Weeks begin on Monday, in UTC."""

from nextpoll.times import DAY, HOUR, WEEK

FIRST_MONDAY = 4 * DAY  # The epoch began on a Thursday.


def hour_of_week(seconds: int) -> int:
    return (seconds - FIRST_MONDAY) % WEEK // HOUR
