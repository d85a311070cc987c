import math

import pytest

from nextpoll.scheduling.budget import Budget
from nextpoll.times import HOUR


def follow(appetite, start_price, days):
    """Each hour's price and requests, of 100 feeds that spend 6 a day at the price 1,000."""
    budget, hours = Budget(6, math.log(start_price)), []
    for hour in range(24 * days):
        requests = round(25 * appetite(hour // 24) * math.sqrt(1000 / budget.price))
        hours.append((budget.price, requests))
        budget.book(requests, 100 * HOUR, 100)
    return zip(*hours, strict=True)


def test_quiet_weekends_hardly_move_the_price():
    prices, requests = follow(lambda day: 0.5 if day % 7 >= 5 else 1.2, 1000, days=70)

    settled = prices[-24 * 14 :]
    assert max(settled) / min(settled) < 2.5  # It would be 5 if small debts counted in full.
    assert sum(requests) == pytest.approx(600 * 70, rel=0.01)


@pytest.mark.parametrize("wrong_by", [1 / 30, 30])
def test_a_wrong_price_is_put_right_within_weeks(wrong_by):
    _, requests = follow(lambda _: 1, 1000 * wrong_by, days=21)

    assert sum(requests[-24 * 7 :]) == pytest.approx(600 * 7, rel=0.08)
    assert sum(requests) == pytest.approx(600 * 21, rel=0.08)
