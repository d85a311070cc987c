"""The state of polling as text, for the terminal and the UI."""

from collections.abc import Iterator, Mapping, Sequence

from nextpoll.plurals import counted
from nextpoll.polling.health import FeedStatus, Gap, Health
from nextpoll.polling.ways import ProbeStatus
from nextpoll.terminal import aligned
from nextpoll.times import duration, iso

_LISTED_SERVERS = 10


def summary(counts: Mapping[str, int]) -> str:
    """Return one line on a run of the poller."""
    rarer = (name for name in ("probes", "failed", "gaps") if counts.get(name))
    names = ["requests", "new_posts", *rarer]
    parts = "".join(f", {name.replace('_', ' ')}: {counts[name]:,}" for name in names)
    return f"Feeds polled: {counts['polled']:,}{parts}."


def health_text(health: Health, stoppage: str | None) -> str:
    now = health.checked_at
    states = ", ".join(f"{count:,} {state}" for state, count in health.feeds_by_state.items())
    running = f"{health.pollers} running" if health.pollers else "none running"
    measured, predicted = health.measured_delay_seconds, health.predicted_delay_seconds
    expected = "no plan yet" if predicted is None else duration(predicted)
    if predicted is not None and (health.streams or any(p.probed_feeds for p in health.probes)):
        expected += " by polls alone, without probes or streams"
    running_well = f"degraded. {health.trouble}" if health.trouble else "ok"
    facts: list[Sequence[object]] = [
        ("Dataset", health.dataset),
        ("Health", f"stopped. {stoppage}" if stoppage else running_well),
        ("Feeds", states + (f"; {health.pushed:,} pushed by a hub" if health.pushed else "")),
        ("Pollers", f"{running}; {counted(health.due, 'feed')} due"),
        ("Last poll", _when(health.succeeded_at, now)),
        ("Next poll", _when(health.next_poll_at, now)),
        ("Measured delay", "none yet" if measured is None else f"{duration(measured)} (24 hours)"),
        ("Predicted delay", expected),
        *([("Plan", health.plan_problem)] if health.plan_problem else []),
        ("Failing feeds", f"{health.failing_count:,}"),
        ("With notes", f"{health.noted_count:,}"),
        ("Gaps", f"{health.gap_count:,} (7 days)"),
        *([("Articles", _articles(health.articles))] if any(health.articles.values()) else []),
    ]
    return "\n\n".join(_table(rows) for rows in (facts, *_health_tables(health)) if len(rows) > 1)


def _articles(counts: Mapping[str, int]) -> str:
    said = ", ".join(f"{counts[name]:,} {name}" for name in ("stored", "waiting", "requests"))
    return (
        said
        + f"; {counts['left']:,} left as teasers ('nextpoll export articles' says why)"
        * bool(counts["left"])
    )


def _health_tables(health: Health) -> Iterator[list[Sequence[object]]]:
    yield [
        ("Last 24 hours", "feeds", "requests", "budget", "failed", "new posts", "price of a poll"),
        *(
            (
                *(day.platform, day.feeds, day.requests),
                day.budget and round(day.budget * day.feeds),
                *(day.failed, day.new_posts),
                day.price_seconds and duration(day.price_seconds),
            )
            for day in health.platforms
        ),
    ]
    yield [
        ("Watched", "feeds", "requests", "new posts", "mean delay"),
        *(
            (way.way, way.feeds, way.requests, way.new_posts, _delay(way.mean_delay_seconds))
            for way in health.ways
        ),
    ]
    yield [
        ("Probes of", "feeds", "probed", "posts missed", "state"),
        *(
            (p.server, p.feeds, p.probed_feeds, f"{p.missed_share:.1%}", _probing(p))
            for p in health.probes[:_LISTED_SERVERS]
        ),
    ]
    yield [
        ("Stream", "address", "state"),
        *(
            (s.platform, s.url, s.error or ("listening" if s.is_live else "not heard"))
            for s in health.streams
        ),
    ]
    yield [
        ("Quota", "used", "allowed", "left", "resets"),
        *(
            (
                f"{q.scope} {q.bucket}",
                q.used,
                q.allowed,
                q.remaining,
                q.resets_at and iso(q.resets_at),
            )
            for q in health.quotas
        ),
    ]
    yield [
        ("Server left alone", "until", "why"),
        *((held.server, iso(held.resumes_at), held.reason) for held in health.held_servers),
    ]
    yield [
        ("Failing feed", "times", "next try", "error"),
        *((f.feed_id, f.failures, iso(f.next_poll_at), f.error) for f in health.failing),
    ]
    yield _gap_rows(health.gaps)
    yield [("Feed", "note"), *((f.feed_id, note) for f in health.noted for note in f.notes)]


def _delay(seconds: float | None) -> str | None:
    return None if seconds is None else duration(seconds)


def _probing(probes: ProbeStatus) -> str:
    if probes.resumes_at:
        return f"polled instead until {iso(probes.resumes_at)}: {probes.error}"
    return probes.error or (f"last at {iso(probes.probed_at)}" if probes.probed_at else "none yet")


def feed_text(feed: FeedStatus, now: int) -> str:
    facts = [
        ("Feed", feed.feed_id),
        ("Title", feed.title),
        ("Source", feed.source if feed.source != feed.feed_id else None),
        ("Platform", feed.platform),
        ("Tags", ", ".join(feed.tags)),
        ("Articles", any(feed.articles.values()) and _articles(feed.articles)),
        ("State", feed.state),
        ("Watched", feed.way),
        ("Next poll", _when(feed.next_poll_at, now)),
        ("Why", feed.reason),
        ("Last poll", _when(feed.polled_at, now)),
        ("Policy", feed.policy),
        ("Weight", f"{feed.weight:g}" if feed.weight != 1 else None),
        ("Posts", f"{feed.posts:,}"),
        ("Posts a day", feed.posts_per_day and f"about {feed.posts_per_day:,.2f}"),
        ("Push", feed.push),
        ("Error", feed.error),
        *(("Note", note) for note in feed.notes),
    ]
    tables = ([fact for fact in facts if fact[1]], _gap_rows(feed.gaps))
    return "\n\n".join(_table(rows) for rows in tables if len(rows) > 1)


def _gap_rows(gaps: Sequence[Gap]) -> list[Sequence[object]]:
    rows = ((gap.feed_id, iso(gap.start_at), iso(gap.end_at), gap.reason) for gap in gaps)
    return [("Gap in", "from", "to", "why"), *rows]


def _when(time: int | None, now: int) -> str:
    if time is None:
        return "none"
    distance = duration(abs(time - now))
    return f"{iso(time)} (in {distance})" if time > now else f"{iso(time)} ({distance} ago)"


def _table(rows: Sequence[Sequence[object]]) -> str:
    return aligned([[_cell(value) for value in row] for row in rows])


def _cell(value: object) -> str:
    """Write a value without control characters, which fetched text must not send a terminal."""
    text = f"{value:,}" if isinstance(value, int) else "-" if value is None else str(value)
    return "".join(filter(str.isprintable, text))
