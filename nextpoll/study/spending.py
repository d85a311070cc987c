"""Says when a replay did not spend the budget that it was given."""

_TOLERANCE = 0.2


def missed_budget(spent: float, budget: float) -> str:
    """Say what was spent, unless it is close to the budget. Both are in polls per feed per day."""
    if abs(spent / budget - 1) <= _TOLERANCE:
        return ""
    return f"It spent {spent:.3g} polls per feed per day, where the budget was {budget:.3g}."
