"""When something that is fetched periodically is due again."""

from nextpoll.holds import CLOCK_SLACK_SECONDS


def has_passed(period: float, since: float, now: float, tick: float) -> bool:
    """Tell whether a period is over, for a schedule that looks once in a ``tick``.

    The nearest tick counts. A run begins just after its own, so the first one after the whole
    period would always be one too late. A time far ahead was noted under a wrong clock.
    """
    return now - since >= period - tick / 2 or since > now + CLOCK_SLACK_SECONDS
