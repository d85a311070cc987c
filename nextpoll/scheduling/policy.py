"""What a polling policy is: one compiled step, which serves replay and live polling alike."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np

from nextpoll.arrays import Floats, Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.errors import NextpollError
from nextpoll.scheduling.histories import Histories
from nextpoll.times import DAY, HOUR, MINUTE, WEEK

SHORTEST_INTERVAL = 10 * MINUTE
LONGEST_INTERVAL = WEEK
# For a live feed with too few posts for its policy's rule. Replay always has enough.
UNINFORMED_INTERVAL = float(HOUR)
# A lost post counts as waiting for the poll that came too late, and this much longer.
LOSS_SECONDS = DAY
DEFAULT_WINDOW = 50
DEFAULT_PRICE = 1000.0
FIRST_FORMAT = "1"

# A step may look this far back, or at the newest `window` posts, and at least at the fewest.
LOOK_BACK = 30 * DAY
FEWEST_POSTS = 10

# Positions in a step's parameters. The policy's own constants start at CONSTANTS.
PRICE = 0
WINDOW = 1
CAPACITY = 2
CONSTANTS = 3

Objective = Literal["posts", "feeds"]
"""The mean whose delay a priced policy minimises: that over all posts, or that over feeds."""

Step = Callable[[Floats, Floats, int, Ints, int, int], float]
"""``step(parameters, state, now, posts, known, fresh)`` gives the seconds until the next poll.

``posts[:known]`` are the visible post times, rising, and the last ``fresh`` of them are new
since the previous step. Nothing beyond ``known`` may be read. ``state`` starts as zeros and is
the step's to change. It must hold no index into ``posts``, since live polling passes only the
recent ones, and there may be none at all.

These are the times that the posts state. One that shows late, behind newer ones, takes its place
among them and is not fresh. One that is dated ahead gets the second before the poll that found it.
"""


@dataclass(frozen=True, eq=False)
class Policy:
    """A policy is a rule with its constants.

    A ``priced`` policy trades delay against polls: ``price`` is the seconds of delay that one
    poll is worth. ``window`` is the source's page size. ``fit`` maps base feeds and the present
    constants to new constants. ``format`` is stored with the state and the constants. Change it
    whenever their layout or meaning changes, and what was stored before is not read. If the state
    only gains numbers at its end, name the old format in ``grown_from``: they start as zeros.

    ``capacity`` is how many posts the source keeps before it loses one, or 0 if it loses none.
    The step of a policy that takes posts ``as_found`` gets only those that this poll found, all
    fresh and with the very times that they state, however far behind or ahead.
    """

    name: str
    description: str
    step: Step
    constants: Floats = field(default_factory=lambda: np.empty(0))
    state_size: int = 0
    priced: bool = False
    fit: Callable[[Histories, Floats], Floats] | None = None
    price: float = DEFAULT_PRICE
    window: int = DEFAULT_WINDOW
    format: str = FIRST_FORMAT
    grown_from: tuple[str, ...] = ()
    objective: Objective = "posts"
    capacity: int = 0
    as_found: bool = False

    def fitted(self, base: Histories) -> "Policy":
        if self.fit is None or not len(base):
            return self
        return replace(self, constants=self.fit(base.as_stated(), self.constants))

    def parameters(self, weight: float = 1.0) -> Floats:
        """Return what a step is given. Weighting a feed's delay by w divides its price by w."""
        parameters = np.empty(CONSTANTS + len(self.constants))
        parameters[PRICE], parameters[WINDOW] = self.price / weight, self.window
        parameters[CAPACITY], parameters[CONSTANTS:] = self.capacity, self.constants
        return parameters

    def new_state(self) -> Floats:
        return np.zeros(self.state_size)

    def advance(
        self,
        state: Floats,
        now: int,
        posts: Ints,
        fresh: int,
        weight: float = 1.0,
        longest: int = LONGEST_INTERVAL,
    ) -> int:
        """One live step: change ``state`` in place and return the seconds until the next poll.

        ``posts`` rise, lie before ``now`` and end with the ``fresh`` new ones. They must cover
        ``LOOK_BACK`` and the newest ``window`` (at least 10) posts. At the first step, pass all
        known posts, all of them fresh.
        """
        posts = np.array(posts, dtype=np.int64)
        if len(state) != self.state_size or not 0 <= fresh <= len(posts):
            raise ValueError(f"The state or the posts do not fit the policy {self.name}.")
        return bounded(
            self.step(self.parameters(weight), state, now, posts, len(posts), fresh), longest
        )


def checked_objective(objective: Objective) -> Objective:
    if objective not in get_args(Objective):
        raise NextpollError(f"The objective is {objective!r}. Choose 'posts' or 'feeds'.")
    return objective


@compiled_in_place
def bounded(interval: float, longest: int) -> int:
    if not interval < longest:  # NaN too.
        return longest
    return SHORTEST_INTERVAL if interval < SHORTEST_INTERVAL else int(interval + 0.5)


@compiled_in_place
def first_since(posts: Ints, known: int, time: int) -> int:
    """Return the index of the first known post at or after ``time``; ``known`` if there is none."""
    reach = 1
    high = known
    while reach <= known and posts[known - reach] >= time:  # Most answers are near the end.
        high = known - reach
        reach *= 2
    low = max(0, known - reach + 1)
    while low < high:
        middle = (low + high) // 2
        if posts[middle] < time:
            low = middle + 1
        else:
            high = middle
    return low
