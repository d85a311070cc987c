"""Predicts each feed's posting intensity, and polls for the least delay plus price."""

from nextpoll.scheduling.forecast.fitting import shipped_constants, with_profiles
from nextpoll.scheduling.forecast.layout import FEED, FORMAT, GROWN_FROM
from nextpoll.scheduling.forecast.step import step
from nextpoll.scheduling.policy import Policy


def forecast() -> Policy:
    description = "Learns each feed's rhythm and plans the polls that give the least delay."
    constants, state_size = shipped_constants(), FEED.itemsize // 8
    return Policy(
        "forecast",
        description,
        step,
        constants,
        state_size,
        priced=True,
        fit=with_profiles,
        format=FORMAT,
        grown_from=GROWN_FROM,
        as_found=True,
    )
