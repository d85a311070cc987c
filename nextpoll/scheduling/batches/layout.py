"""Names for the numbers that batches keep: for one feed, and for the feeds that share probes."""

import numpy as np

WATCH = np.dtype(
    [
        ("looked_at", "<f8"),  # The last probe or fetch.
        ("fetched_at", "<f8"),
        ("probed_at", "<f8"),  # The last probe since that fetch that could show a change, or 0.
        # This long after a look, the feed is worth its share of a probe. A polled feed has 0.
        ("ripe_seconds", "<f8"),
        ("fetch_at", "<f8"),
        # The bounds on the time from the last fetch to one that no probe has called for.
        ("least_blind_seconds", "<f8"),
        ("most_blind_seconds", "<f8"),
        ("price_factor", "<f8"),  # From the feed's weight and the objective.
        ("posts_per_day", "<f8"),
        ("mark", "<f8"),  # One more than the count that the last probe gave, or 0 for none.
        ("credit", "<f8"),  # Posts that were fetched before a probe could count them.
        ("waiting", "<f8"),  # Posts that probes have counted, and that are not fetched yet.
        ("waiting_since", "<f8"),  # About when the newest of those came.
        # Posts per day of the feed's own clock and of the wall clock: until the next probe, and
        # for as long as a fetch might wait. They are renewed at `outlook_until`.
        ("near", "<f8", 2),
        ("far", "<f8", 2),
        ("on_beat", "<f8"),
        ("outlook_until", "<f8"),
    ]
)
GROUP = np.dtype(
    [
        # As in `Batching`.
        ("size", "f8"),
        ("delivers", "f8"),
        ("blind_cost", "f8"),
        ("members", "f8"),
        ("probed", "f8"),  # How many of those are probed at present, counted up to `size`.
        ("price", "f8"),
        # Fading counts of the posts that probes should have told of, and of those they missed.
        ("judged", "f8"),
        ("missed", "f8"),
        ("judged_at", "f8"),
    ]
)
