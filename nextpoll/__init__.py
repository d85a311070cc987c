"""Say when to poll each feed next, and replay polling policies over post histories.

The names in ``__all__`` are the whole public Python API. Every submodule, and every other
package of the distribution, is internal and may change.
"""

from typing import TYPE_CHECKING, Any

from nextpoll.errors import NextpollError

if TYPE_CHECKING:
    from nextpoll.api import ReplayResult, Scheduler, policies, replay
    from nextpoll.study.reader import KeptStudy, read_study

__all__ = [
    "KeptStudy",
    "NextpollError",
    "ReplayResult",
    "Scheduler",
    "policies",
    "read_study",
    "replay",
]


def __getattr__(name: str) -> Any:
    """Import Polars and Numba on first use, which keeps ``nextpoll --help`` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'nextpoll' has no attribute {name!r}")
    from nextpoll import api
    from nextpoll.study import reader

    return getattr(reader if name in ("KeptStudy", "read_study") else api, name)


def __dir__() -> list[str]:
    return __all__
