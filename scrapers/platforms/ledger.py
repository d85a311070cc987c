"""Decides whether a call may be sent, by the quotas that all workers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from nextpoll.quotas import Bucket, Limit, dollars, microdollars, period_bounds
from nextpoll.settings import PlatformSettings
from nextpoll.times import DAY, HOUR
from scrapers.platforms.adapter import Adapter, Call, Page, Response, ThrottledError
from warehouse.collection import quotas
from warehouse.collection.quotas import BucketName
from warehouse.database import Connection
from warehouse.workspace import Workspace
from warehouse.writer import TRY_SECONDS

_WHOLE_SERVER = "*"
# No platform's window is longer, so a later reset is a mistake that must not stop us for good.
_LONGEST_WAIT_SECONDS = DAY + HOUR


@dataclass(slots=True)
class Ticket:
    """Leave to send one call once. Once sent, it is spent whether or not an answer comes."""

    adapter: Adapter
    call: Call
    issued_at: float
    numbers: Mapping[str, int] = field(default_factory=dict)
    # The most that the call can cost, until its response says what it did.
    microdollars: int = 0
    has_quota: bool = False


@dataclass(frozen=True, slots=True)
class Wait:
    """A call has to wait. ``capped`` means the user's own cap, which may never reset."""

    until: float
    reason: str
    capped: bool = False


class Ledger:
    """Keeps the quotas and the spending caps. Adapters without a quota cost no transaction."""

    def __init__(self, workspace: Workspace) -> None:
        self._database = workspace.database
        self._settings = workspace.config.platforms

    def reserve(self, adapter: Adapter, call: Call, now: float) -> Ticket | Wait:
        """Count the call, at the most it can cost, before it is sent: a kill cannot hide it."""
        if (scope := adapter.quota_scope(call)) is None:
            return Ticket(adapter, call, now)
        platform, price = adapter.platform, adapter.most_microdollars(call)
        limits = {BucketName(platform, scope, each.bucket): each for each in adapter.limits(call)}
        with self._database.write(TRY_SECONDS) as connection:
            quotas.spend(connection, platform, now)
            if wait := self._cap(connection, platform, price, now):
                return wait
            buckets = quotas.load_buckets(connection, platform, scope)
            for label, bucket in buckets.items():
                if bucket.forget_after(now + _LONGEST_WAIT_SECONDS):
                    quotas.save_bucket(connection, BucketName(platform, scope, label), bucket)
            waits = [Wait(buckets.get(_WHOLE_SERVER, Bucket()).blocked_until, "it asked us to")]
            for name, limit in limits.items():
                bucket = buckets.setdefault(name.bucket, Bucket())
                until = _free_at(connection, name, limit, bucket, now)
                waits.append(Wait(until, f"its limit on {name.bucket} is used up"))
            if (wait := max(waits, key=lambda each: each.until)).until > now:
                return wait
            numbers = {}
            for name, limit in limits.items():
                bucket = replace(buckets[name.bucket], allowed=limit.requests)
                numbers[name.bucket] = bucket.take()
                quotas.save_bucket(connection, name, bucket)
                quotas.count_request(connection, name, limit, now)
            quotas.spend(connection, platform, now, 1, price)
        return Ticket(adapter, call, now, numbers, price, has_quota=True)

    def give_back(self, ticket: Ticket) -> None:
        """Undo the reservation of a call that never reached its server."""
        adapter, call = ticket.adapter, ticket.call
        platform, scope = adapter.platform, adapter.quota_scope(call) or ""
        with self._database.write(TRY_SECONDS) as connection:
            quotas.spend(connection, platform, ticket.issued_at, -1, -ticket.microdollars)
            buckets = quotas.load_buckets(connection, platform, scope)
            for limit in adapter.limits(call):
                name = BucketName(platform, scope, limit.bucket)
                buckets[limit.bucket].give_back()
                quotas.save_bucket(connection, name, buckets[limit.bucket])
                quotas.count_request(connection, name, limit, ticket.issued_at, -1)
        ticket.microdollars = 0

    def parse(self, ticket: Ticket, response: Response) -> Page:
        """Parse the response, and record what it says of quota and cost."""
        billed = ticket.microdollars if response.status == 200 else 0
        throttled = None
        try:
            page = ticket.adapter.parse(ticket.call, response)
            billed = page.billed_microdollars
            return page
        except ThrottledError as error:
            error.until = min(error.until, response.received_at + _LONGEST_WAIT_SECONDS)
            throttled = error
            raise
        finally:
            self._settle(ticket, response, billed, throttled)
            ticket.microdollars = billed

    def _settle(
        self, ticket: Ticket, response: Response, billed: int, throttled: ThrottledError | None
    ) -> None:
        adapter, call = ticket.adapter, ticket.call
        scope = adapter.quota_scope(call)
        allowances = adapter.allowances(call, response)
        refund = ticket.microdollars - billed
        if scope is None or not (allowances or refund or throttled):
            return
        with self._database.write(TRY_SECONDS) as connection:
            quotas.spend(connection, adapter.platform, ticket.issued_at, microdollars=-refund)
            buckets = quotas.load_buckets(connection, adapter.platform, scope)
            changed = {}
            for allowance in allowances:
                if allowance.reset_at <= response.received_at + _LONGEST_WAIT_SECONDS:
                    bucket = changed[allowance.bucket] = buckets[allowance.bucket]
                    bucket.hear(allowance, ticket.numbers[allowance.bucket])
            if throttled:
                blocked = throttled.bucket or _WHOLE_SERVER
                bucket = changed[blocked] = buckets.get(blocked, Bucket())
                bucket.blocked_until = max(bucket.blocked_until, throttled.until)
            for name, bucket in changed.items():
                quotas.save_bucket(connection, BucketName(adapter.platform, scope, name), bucket)

    def _cap(self, connection: Connection, platform: str, price: int, now: float) -> Wait | None:
        settings: PlatformSettings = getattr(self._settings, platform)
        if settings.max_requests is None and settings.max_dollars is None:
            return None
        start, end = period_bounds(now, settings.cap_period)
        requests, spent = quotas.spent_between(connection, platform, start, end)
        where = f"under [platforms.{platform}] in nextpoll.toml"
        if settings.max_requests is not None and requests >= settings.max_requests:
            return Wait(end, f"max_requests {where} is reached", capped=True)
        if settings.max_dollars is not None and spent + price > microdollars(settings.max_dollars):
            reason = f"${dollars(spent):.2f} is spent and the next request could cost "
            reason += f"${dollars(price):.2f}, which would pass max_dollars {where}"
            return Wait(end, reason, capped=True)
        return None


def _free_at(
    connection: Connection, name: BucketName, limit: Limit, bucket: Bucket, now: float
) -> float:
    """Return the time from which the bucket has room."""
    if bucket.remaining is not None and bucket.reset_at <= now:
        # The server has begun a new window, in which our earlier requests do not count.
        bucket.remaining = None
        quotas.save_bucket(connection, name, bucket)
        if not limit.firm:
            quotas.forget_requests(connection, name)
    times = [bucket.blocked_until]
    if bucket.remaining is not None and bucket.remaining <= 0:
        times.append(bucket.reset_at)
    if bucket.remaining is None or limit.firm:
        used, frees_at = quotas.requests_counted(connection, name, now, limit.frees_at(now))
        if used >= limit.requests:
            times.append(frees_at)
    return max(times)
