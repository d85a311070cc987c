import pytest

from nextpoll.study.spending import missed_budget


@pytest.mark.parametrize(("spent", "missed"), [(4, True), (5, False), (7, False), (8, True)])
def test_only_a_spend_far_from_the_budget_is_mentioned(spent, missed):
    assert bool(missed_budget(spent, 6)) == missed
