"""How the forecast policy learns a feed's lag."""

import numpy as np
import pytest

from nextpoll.scheduling.registry import FORECAST
from nextpoll.scheduling.replay import poll_times, replay
from nextpoll.times import DAY, HOUR, MINUTE
from tests.support.histories import START, shown

# On four of the day's hours, which keep no beat.
TIMETABLE = (START + DAY * np.arange(80)[:, None] + HOUR * np.array([7, 9, 14, 20])).ravel()


def delays(stated, visible):
    return replay(FORECAST, shown(stated, visible)).delay_seconds


@pytest.mark.parametrize("lag", [0, 7, 2 * MINUTE, 847, 29 * MINUTE, 5 * HOUR + 100, -8 * HOUR])
def test_posts_on_a_timetable_are_met_when_they_show(lag):
    assert np.quantile(delays(TIMETABLE, TIMETABLE + lag)[-100:], 0.9) < 30


def test_a_clock_that_is_behind_costs_no_more_than_its_error():
    assert delays(TIMETABLE, TIMETABLE - 4 * MINUTE)[-100:].max() < 4 * MINUTE + 10


def test_a_new_feed_is_not_met_on_the_second_until_it_has_shown_itself_prompt():
    waits = delays(TIMETABLE, TIMETABLE)

    assert waits[30] > MINUTE
    assert waits[45:].max() < 10


@pytest.mark.parametrize("hours", [0.3, 3, 30, 3000])
def test_backdated_posts_set_no_lag(hours):
    stated = TIMETABLE - int(hours * HOUR) * (np.arange(len(TIMETABLE)) % 19 == 0)

    assert np.quantile(delays(stated, TIMETABLE)[60:], 0.9) < 10


@pytest.mark.parametrize(("before", "after"), [(10 * MINUTE, 0), (0, 10 * MINUTE), (3 * HOUR, 0)])
def test_a_lag_that_has_changed_is_learned_anew(before, after):
    lags = np.where(np.arange(len(TIMETABLE)) < 150, before, after)

    assert np.median(delays(TIMETABLE, TIMETABLE + lags)[-60:]) < 30


def test_posts_that_turn_up_behind_newer_ones_teach_the_rhythm():
    days = START + DAY * np.arange(60)
    stated = np.concatenate([days + 9 * HOUR, days + 10 * HOUR, days + 11 * HOUR, days + 4 * HOUR])
    visible = np.concatenate([stated[:180], days + 12 * HOUR])

    polls = poll_times(FORECAST, shown(stated, visible))

    assert (polls[polls > days[30]] % DAY // MINUTE == 4 * 60).sum() > 15
