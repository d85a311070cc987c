"""What is written down about a study: what went in, with which code, and what came out."""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from importlib.metadata import version
from typing import Any

from nextpoll.errors import NextpollError
from nextpoll.times import duration, iso

LIVE = "live"
SNAPSHOT = "posts"
TUNING = "forecast_tuning"
_FORMAT = 1
_LIBRARIES = ("nextpoll", "numba", "numpy", "polars", "scikit-learn")


@dataclass(frozen=True)
class StudyRecord:
    """A study. While it runs, it has a ``holder`` and lacks what it has not found out yet.

    ``options`` are as they were given, and ``settings`` as they were understood. ``policies`` has
    the format of each policy beyond the shipped ones. ``tables`` has the key of each table's file,
    by its asset or by ``replay/POLICY``. ``plan`` is the plan's digest, and ``metrics`` are its
    figures on the holdout. ``removed`` says what ``delete`` or ``expire`` has taken out since,
    and ``lacks_posts`` whether that was more than text.
    """

    study_id: str
    created_at: float
    label: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    policies: Mapping[str, str] = field(default_factory=dict)
    sweeps_all_feeds: bool = False
    is_sample: bool = False
    skipped: str | None = None
    code: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    holder: str | None = None
    snapshot: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, str] = field(default_factory=dict)
    plan: str = ""
    strategy: str = ""
    metrics: Mapping[str, float] = field(default_factory=dict)
    answer: Sequence[str] = ()
    removed: str | None = None
    lacks_posts: bool = False

    @property
    def title(self) -> str:
        return self.label or self.study_id

    def dumps(self) -> bytes:
        return json.dumps({"format": _FORMAT, **asdict(self)}, indent=1).encode()

    @classmethod
    def loads(cls, content: bytes) -> "StudyRecord":
        values = json.loads(content)
        if values["format"] > _FORMAT:
            raise NextpollError("A newer nextpoll kept one of these studies. Upgrade nextpoll.")
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})


@functools.cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@functools.cache
def code_version() -> str:
    """Return a digest that changes with the study's code, and with the libraries behind it."""
    from nextpoll.compiled import source_digest

    parts = [versions(), *map(source_digest, ("scheduling", "study", "reports"))]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def plan_digest(origin: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([origin, facts], sort_keys=True).encode()).hexdigest()[:16]


def described(study: StudyRecord) -> dict[str, str]:
    """Word all that may tell two studies apart."""
    from nextpoll.scheduling.policy import FIRST_FORMAT
    from nextpoll.study.cohort import StudySettings

    settings = {**asdict(StudySettings()), **study.settings}
    lag, budget = settings.pop("lag_seconds"), settings.pop("budget")
    values = {
        "budget": f"{budget:.3g}",
        **settings,
        **{end: settings[end] and iso(settings[end]) for end in ("start", "end")},
        "lag": lag and duration(lag),
        "policies": [
            name if format_ == FIRST_FORMAT else f"{name} ({format_})"
            for name, format_ in study.policies.items()
        ],
        "tuning": "full" if TUNING in study.tables else "quick",
        "snapshot": study.snapshot,
        "code": f"{study.versions.get('nextpoll', '')} {study.code}".strip(),
    }
    return {name.replace("_", " "): _worded(name, value) for name, value in values.items()}


def differences(studies: Sequence[StudyRecord]) -> dict[str, list[str]]:
    """Return each study's value of everything in which any two of them differ."""
    each = [described(study) for study in studies]
    names = dict.fromkeys(name for values in each for name in values)
    rows = {name: [values.get(name, "none") for values in each] for name in names}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def plan_change(old: StudyRecord | None, new: StudyRecord) -> str:
    """Say what it changes for the poller that ``new`` takes the place of ``old``."""
    if new.is_sample:
        return "This studies the built-in sample, so no poller will follow its plan."
    if old is None or old.is_sample:
        budget = new.settings["budget"]
        return f"This is now the live plan, with a budget of {budget:.3g} polls per feed per day."
    found = differences([old, new])
    data = [name for name in ("snapshot", "code") if found.pop(name, None)]
    if old.strategy != new.strategy:
        found["policy"] = [old.strategy, new.strategy]
    changes = [f"{name} from {before} to {after}" for name, (before, after) in found.items()]
    if not changes:
        cause = f", but another {' and other '.join(data)}" if data else ""
        return f"This is now the live plan. It has the settings of the one before{cause}."
    polls, delays = (
        [study.metrics[name] for study in (old, new)]
        for name in ("polls_per_feed_day", "mean_delay_seconds")
    )
    return (
        f"This changes the live plan: {', '.join(changes)}. Expect {polls[1]:.1f} polls per feed "
        f"per day in place of {polls[0]:.1f}, and a mean delay of {duration(delays[1])} in place "
        f"of {duration(delays[0])}."
    )


def _worded(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(value)
    return str(value) if value or name == "seed" else "none"
