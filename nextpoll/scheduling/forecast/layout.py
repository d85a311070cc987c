"""Names for the numbers in the policy's constants and in its state, which are flat float arrays."""

import hashlib
from typing import Any

import numpy as np

# Inside the policy, time runs in ticks: whole minutes, each ending a few seconds late. A poll at
# a tick thus finds what was scheduled for that minute.
TICK_MARGIN = 5
HOUR_TICKS = 60
DAY_TICKS = 24 * HOUR_TICKS
WEEK_TICKS = 7 * DAY_TICKS
SLOT_TICKS = 5
DAY_SLOTS = DAY_TICKS // SLOT_TICKS
HOUR_SLOTS = HOUR_TICKS // SLOT_TICKS
# Smooth profiles of the day are linear between knots.
KNOT_TICKS = 30
DAY_KNOTS = DAY_TICKS // KNOT_TICKS
WEEK_HOURS = 7 * 24

# Each cycle is a blend of experts: a flat profile, the base feeds', then the feed's own.
FLAT, COMMON, OWN = range(3)
HOUR_EXPERTS = 2
SMOOTH_EXPERTS = 3
SHARP_EXPERTS = 2
DAY_EXPERTS = SMOOTH_EXPERTS + SHARP_EXPERTS
WEEK_EXPERTS = 2
WAITING_POSTS = 64

# A lag is a shift, in half hours from -14 to 24 hours, and a rest, in tens of seconds from -2 to
# 30 minutes.
LAG_SHIFTS = 78
LAG_RESTS = 192

# Recent posts are counted at this many time scales. The last gives the feed's usual rate.
MEMORIES = 10
# The network's inputs. `activity._describe` scales each to be near 1, and takes its logarithm.
INPUTS = np.dtype(
    [
        ("surge", "f8", MEMORIES - 1),  # Recent posts over those that the usual rate would bring.
        ("clustering", "f8", MEMORIES),  # The mean surge just before a post.
        ("usual_rate", "f8"),
        ("silent_days", "f8"),  # Since the last post.
        ("posts_overdue", "f8"),  # What the usual rate and the rhythm expected in that silence.
        ("days_watched", "f8"),
        ("posts_seen", "f8"),
        ("pace", "f8", 4),  # How busy the rhythm takes the hours ahead and behind to be.
        ("strays", "f8"),  # The share of posts that came when the rhythm expected none.
        ("skill", "f8"),  # The rhythm's mean density at posts: 1 is no better than chance.
    ]
)
FEATURES = INPUTS.itemsize // 8
HIDDEN = 32
# The outlook is given at these numbers of ticks ahead, and is linear between them. Each has two
# outputs: a rate that follows the rhythm, and a steady one.
LEADS = np.array([0.0, 20.0, 60.0, 180.0, 540.0, 1620.0, 4860.0])
OUTPUTS = 2 * len(LEADS)

# The constants that tuning searches. All are positive, and are changed in logarithms.
KNOBS = np.dtype(
    [
        # An expert's weight is its lasting trust plus its credit, which begins at `start`.
        ("hour_trust", "f8", OWN + HOUR_EXPERTS),
        ("day_trust", "f8", OWN + DAY_EXPERTS),
        ("week_trust", "f8", OWN + WEEK_EXPERTS),
        ("hour_start", "f8", OWN + HOUR_EXPERTS),
        ("day_start", "f8", OWN + DAY_EXPERTS),
        ("week_start", "f8", OWN + WEEK_EXPERTS),
        # Counts fade to 1/e in these many days; so does credit, for the hour, day and week.
        ("hour_memory_days", "f8", HOUR_EXPERTS),
        ("smooth_memory_days", "f8", SMOOTH_EXPERTS),
        ("sharp_memory_days", "f8", SHARP_EXPERTS),
        ("week_memory_days", "f8", WEEK_EXPERTS),
        ("credit_memory_days", "f8", 3),
        # How far an expert spreads one post to either side.
        ("smooth_blur_knots", "f8", SMOOTH_EXPERTS),
        ("week_blur_hours", "f8", WEEK_EXPERTS),
        # After this many posts, or weeks, a feed's own profile counts as much as its first guess.
        ("hour_prior_posts", "f8"),
        ("smooth_prior_posts", "f8", SMOOTH_EXPERTS),
        ("week_prior_posts", "f8", WEEK_EXPERTS),
        ("week_prior_weeks", "f8"),
        ("burst_seconds", "f8"),  # A post this soon after another teaches about half as much.
        ("end_price", "f8"),  # A factor on the cost of what lies beyond a plan's last poll.
        ("sooner", "f8"),  # A factor on the second poll's lead, when the first is refined.
        ("horizon_polls", "f8"),  # How many polls a plan looks ahead.
        ("beat_share", "f8"),  # How far a sure beat replaces the outlook.
        # Factors on the outlook: the best rates to plan with are not quite the likeliest, because
        # a poll also brings news.
        ("gain", "f8", OUTPUTS),
    ]
)
NETWORK = np.dtype(
    [
        ("hidden_weights", "f8", (HIDDEN, FEATURES)),
        ("hidden_bias", "f8", HIDDEN),
        ("output_weights", "f8", (OUTPUTS, HIDDEN)),
        ("output_bias", "f8", OUTPUTS),
    ]
)
# The base feeds' profiles, each with a mean of 1, and their rule for summer time.
PROFILES = np.dtype(
    [
        ("hour", "f8", HOUR_TICKS),
        ("day", "f8", DAY_KNOTS),
        ("week", "f8", WEEK_HOURS),
        ("summer", "f8", 2),
    ]
)
MODEL = np.dtype([("knobs", KNOBS), ("network", NETWORK), ("common", PROFILES)])

RHYTHM = np.dtype(
    [
        ("waiting", "f8", WAITING_POSTS),  # The times of posts that are not learned yet.
        ("waiting_count", "f8"),
        ("scratch", "f8", OWN + DAY_EXPERTS),
        ("first_learned", "f8"),
        ("last_learned", "f8"),
        ("judged", "f8"),  # The number of posts behind `strays` and `skill`, two of the INPUTS.
        ("strays", "f8"),
        ("skill", "f8"),
        ("hour_counts", "f4", (HOUR_EXPERTS, HOUR_TICKS)),
        ("smooth_counts", "f4", (SMOOTH_EXPERTS, DAY_KNOTS)),
        ("sharp_counts", "f4", (SHARP_EXPERTS, DAY_SLOTS)),
        ("week_counts", "f4", (WEEK_EXPERTS, WEEK_HOURS)),
        ("hour_totals", "f4", HOUR_EXPERTS),
        ("smooth_totals", "f4", SMOOTH_EXPERTS),
        ("sharp_totals", "f4", SHARP_EXPERTS),
        ("smooth", "f4", DAY_KNOTS),
        ("hour_credit", "f4", OWN + HOUR_EXPERTS),
        ("day_credit", "f4", OWN + DAY_EXPERTS),
        ("week_credit", "f4", OWN + WEEK_EXPERTS),
        # What `rhythm.clock` reads: running sums of the blended profiles.
        ("slot_factor", "f4", HOUR_SLOTS),
        ("within_slot", "f4", HOUR_TICKS),
        ("by_slot", "f4", DAY_SLOTS + 1),
        ("hour_factor", "f4", WEEK_HOURS),
        ("by_hour", "f4", WEEK_HOURS),
        ("best_minute", "f4"),
    ],
    align=True,
)
ACTIVITY = np.dtype(
    [
        ("started", "f8"),
        ("updated", "f8"),
        ("last_post", "f8"),
        ("posts", "f8"),
        ("counts", "f8", MEMORIES),
        ("exposure", "f8", MEMORIES),  # The days that the counts cover, faded like them.
        ("clustering", "f8", MEMORIES),
    ]
)
BEAT = np.dtype([("last", "f8"), ("gap", "f8"), ("jitter", "f8"), ("kept", "f8")])
OUTLOOK = np.dtype(
    [
        ("features", "f8", FEATURES),
        ("hidden", "f8", HIDDEN),
        ("rates", "f8", OUTPUTS),
        ("usual_rate", "f8"),
        ("on_beat", "f8"),
    ]
)
LAG = np.dtype(
    [
        ("polled", "f8"),
        # The lag that polls allow for is the sum of these two, in seconds.
        ("shift", "f8"),
        ("rest", "f8"),
        ("shift_odds", "f4", LAG_SHIFTS),
        ("rest_odds", "f4", LAG_RESTS),
    ]
)
FEED = np.dtype(
    [
        ("rhythm", RHYTHM),
        ("activity", ACTIVITY),
        ("beat", BEAT),
        ("outlook", OUTLOOK),
        ("lag", LAG),
    ],
    align=True,
)

# Stored states and constants carry a format. A layout that is not listed here goes by its digest,
# so that no change above can have them misread. After a mere renaming, list the new digest too.
_FORMATS = {"d5d4a359ea39": "1", "608ef1e02495": "2"}


def format_of(*layouts: np.dtype[np.void]) -> str:
    digest = hashlib.sha256(repr([layout.descr for layout in layouts]).encode()).hexdigest()[:12]
    return _FORMATS.get(digest, digest)


FORMAT = format_of(FEED, MODEL, INPUTS)
# Format 1 lacks only the lag.
GROWN_FROM = ("1",) if FORMAT == "2" else ()

Record = Any
"""One element of an array with one of the types above. Compiled code changes it in place."""
