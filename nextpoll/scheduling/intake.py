"""What replay and live polling both do between a poll and a policy's step."""

from nextpoll.arrays import Ints
from nextpoll.compiled import compiled_in_place
from nextpoll.scheduling.policy import LOOK_BACK, first_since
from nextpoll.times import DAY

# A feed with these posts per day has the same price under both objectives.
EVEN_RATE = 2.0
# With a shorter memory, a feed would get as many polls while it sleeps as while it is busy.
RATE_POSTS = 200


@compiled_in_place
def take_in(posts: Ints, known: int, found: Ints, count: int, now: int) -> int:
    """Merge the rising ``found[:count]`` into ``posts[:known]``, and return how many are news.

    A post that is dated ahead counts from this poll. One that turns up behind newer ones is
    history and not news.
    """
    newest = posts[known - 1] if known else 0
    fresh, old = 0, known - 1
    for index in range(count - 1, -1, -1):
        time = min(found[index], now - 1)
        fresh += time >= newest
        while old >= 0 and posts[old] > time:
            posts[old + index + 1] = posts[old]
            old -= 1
        posts[old + index + 1] = time
    return fresh


@compiled_in_place
def feed_price_factor(posts: Ints, known: int, now: int) -> float:
    """Return the factor on the price that makes each feed count alike, and not each post.

    It is the feed's rate over 30 days, or over its newest ``RATE_POSTS`` if those reach further.
    """
    oldest = min(first_since(posts, known, now - LOOK_BACK), max(known - RATE_POSTS, 0))
    span = now - posts[oldest] if known else LOOK_BACK
    return float((known - oldest + 0.5) / (span / DAY + 0.25) / EVEN_RATE)
