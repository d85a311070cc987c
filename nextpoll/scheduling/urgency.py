"""Which of the feeds that are due should go first."""

from nextpoll.times import DAY, WEEK


def urgency(due_at: int, succeeded_at: int | None, rate: float, now: int) -> tuple[int, float]:
    """Return a key that sorts the most urgent feed first. ``rate`` includes the feed's weight.

    Posts that arrive at the rate r have, after the time t, waited r t² / 2 in all. A feed that
    is a week overdue goes before the others, so that none starves.
    """
    unseen = now - (succeeded_at or due_at - DAY)
    starving_since = due_at if due_at < now - WEEK else now
    return starving_since, -rate * unseen**2
