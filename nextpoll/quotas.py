"""What a platform allows, and what it says is left."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limit:
    """At most ``requests`` in any ``window_seconds``, or with ``zone`` in each day of that zone."""

    bucket: str
    requests: int
    window_seconds: int
    zone: str | None = None


@dataclass(frozen=True, slots=True)
class Allowance:
    """The server's word: ``remaining`` more requests in the bucket until ``reset_at``."""

    bucket: str
    remaining: int
    reset_at: float
