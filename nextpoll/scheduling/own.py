"""Makes policies of users' plain functions, and finds those that settings or packages name."""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import marshal
import math
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

import numba

from nextpoll.arrays import Floats, Ints
from nextpoll.errors import NextpollError
from nextpoll.home import SETTINGS_FILE, home_folder, settings_in
from nextpoll.scheduling.policy import (
    FEWEST_POSTS,
    LOOK_BACK,
    PRICE,
    UNINFORMED_INTERVAL,
    WINDOW,
    Policy,
    Step,
    first_since,
)

ENTRY_POINTS = "nextpoll.policies"
STATE_SIZE = 16

_ARGUMENTS = ("now", "posts", "fresh", "state", "price", "window")
_SIGNATURE = "float64(int64, int64[::1], int64, float64[::1], float64, int64)"
_NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,59}")

Function = Callable[..., Any]


def own_policy(function: Function, name: str | None = None) -> Policy:
    """Make a policy of a function that returns the seconds until the next poll.

    It takes any of ``_ARGUMENTS``, by name. One that takes ``price`` is priced for the budget.
    """
    function = getattr(function, "py_func", function)  # One that its author has compiled.
    name = name or getattr(function, "__name__", "own").strip("<>")
    wanted = _wanted(function, name)
    description = (inspect.getdoc(function) or "Your own policy.").partition("\n")[0]
    return Policy(
        name,
        description,
        _step(function, wanted, name),
        state_size=STATE_SIZE if "state" in wanted else 0,
        priced="price" in wanted,
        format=_source_digest(function),
    )


def declared() -> dict[str, str]:
    """Return the place of each policy that a package or the settings name, and import nothing."""
    places = dict(_installed())
    if ((home := home_folder()) / SETTINGS_FILE).exists():
        for place in settings_in(home).study.policies:
            places[place.rpartition(":")[2].strip().lower()] = place
    for name in places:
        if not _NAME.fullmatch(name):
            raise NextpollError(
                f"{name!r} cannot be a policy's name. Name a function like 'mine.py:backoff', "
                "under [study] in nextpoll.toml."
            )
    return places


def declared_policy(name: str) -> Policy | None:
    """Load the function that is declared under this name, if one is."""
    module, _, function = declared().get(name, "").rpartition(":")
    if not module:
        return None
    path = home_folder() / Path(module).expanduser() if module.endswith(".py") else None
    try:
        return _loaded(name, path or module, function, path and path.read_bytes())
    except NextpollError:
        raise
    except Exception as error:  # A user's module may raise anything.
        raise NextpollError(
            f"Cannot load the policy {name} from {path or module}: {_said(error)}. Correct it, or "
            "take it out of [study] in nextpoll.toml."
        ) from None


@functools.cache
def _installed() -> dict[str, str]:
    return {each.name.lower(): each.value for each in entry_points(group=ENTRY_POINTS)}


@functools.lru_cache(maxsize=64)
def _loaded(name: str, place: Path | str, function: str, source: bytes | None) -> Policy:
    """Load a policy once for each content of its file."""
    if isinstance(place, str):
        return own_policy(getattr(importlib.import_module(place), function), name)
    spec = importlib.util.spec_from_file_location(f"nextpoll_policy_{name}", place)
    assert spec and source is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(source, place, "exec"), vars(module))
    return own_policy(getattr(module, function), name)


def _wanted(function: Function, name: str) -> list[str]:
    """Name the arguments to pass, and refuse a function that needs any other."""
    parameters = inspect.signature(function).parameters.values()
    wanted = [each.name for each in parameters if each.default is each.empty]
    if unknown := [each for each in wanted if each not in _ARGUMENTS]:
        raise NextpollError(
            f"The policy {name} takes {unknown[0]!r}, which it cannot be given. Name its "
            f"arguments from {', '.join(_ARGUMENTS)}, and give any other a default."
        )
    return [each.name for each in parameters if each.name in _ARGUMENTS]


def _source_digest(function: Function) -> str:
    """Follow the function's whole file, since it may use anything in there."""
    with suppress(OSError, TypeError):
        return hashlib.sha256(Path(inspect.getfile(function)).read_bytes()).hexdigest()[:8]
    return hashlib.sha256(marshal.dumps(getattr(function, "__code__", None))).hexdigest()[:8]


def _said(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".")


def _step(function: Function, wanted: list[str], name: str) -> Step:
    """Wrap the function in a step like any other, which is compiled at its first use."""

    def call(*values: Any) -> float:
        raise NotImplementedError  # Only compiled code calls it, and gets what follows.

    no_number = f"The policy {name} returned NaN, which is no number of seconds. Correct it."

    @numba.extending.overload(call, strict=False)  # type: ignore[untyped-decorator]
    def _implement(*values: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):
            try:
                chosen = numba.njit(_SIGNATURE)(_in_machine_code(function, wanted, name))
            except Exception:  # Numba has many ways of saying that it cannot.
                chosen = numba.njit(_SIGNATURE)(_in_python(function, wanted, name))
        return lambda *values: chosen(*values)

    def step(
        parameters: Floats, state: Floats, now: int, posts: Ints, known: int, fresh: int
    ) -> float:
        if known == 0:
            return UNINFORMED_INTERVAL
        window = int(parameters[WINDOW])
        # Just what the poller keeps of a feed, and as a copy, from which no later post is in reach.
        newest = max(0, known - max(window, FEWEST_POSTS))
        seen = posts[min(first_since(posts, known, now - LOOK_BACK), newest) : known].copy()
        wait = call(now, seen, min(fresh, len(seen)), state, parameters[PRICE], window)
        if math.isnan(wait):
            raise NextpollError(no_number)
        return wait

    return cast(Step, numba.njit(step, nogil=True))


def _in_machine_code(function: Function, wanted: list[str], name: str) -> Any:
    scope = {
        "function": numba.njit(function, boundscheck=True),
        "NextpollError": NextpollError,
        "message": f"The policy {name} failed: it raised an error, divided by zero or read past "
        "the end of an array. Correct it.",
    }
    # Numba cannot pass arguments by names that it learns at run time.
    exec(
        f"def call({', '.join(_ARGUMENTS)}):\n"
        "    try:\n"
        f"        return function({', '.join(f'{each}={each}' for each in wanted)}) + 0.0\n"
        "    except:\n"
        "        pass\n"
        "    raise NextpollError(message)\n",
        scope,
    )
    return scope["call"]


def _in_python(function: Function, wanted: list[str], name: str) -> Any:
    def run(*values: Any) -> float:
        given = dict(zip(_ARGUMENTS, values, strict=True))
        try:
            wait = function(**{each: given[each] for each in wanted})
            return wait.total_seconds() if isinstance(wait, timedelta) else float(wait + 0.0)
        except Exception as error:
            raise NextpollError(
                f"The policy {name} failed, or returned no number of seconds: {_said(error)}. "
                "Correct it."
            ) from error

    def call(now: int, posts: Ints, fresh: int, state: Floats, price: float, window: int) -> float:
        with numba.objmode(wait="float64"):
            wait = run(now, posts, fresh, state, price, window)
        return wait  # noqa: RET504 (Numba cannot return from inside the block)

    return call
