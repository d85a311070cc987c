"""The policies and the budget that a dataset's plan and the user's settings come to."""

import math
from dataclasses import replace

from nextpoll.scheduling.budget import Budget
from nextpoll.scheduling.plan import DEFAULT_POLICY, PollingPlan
from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET, SMALLEST_BUDGET
from nextpoll.scheduling.registry import policy_named
from nextpoll.settings import PollSettings


class PollingTerms:
    """Lets the settings go before the plan, and the plan before the defaults."""

    def __init__(self, plan: PollingPlan | None, settings: PollSettings) -> None:
        self._plan, self._settings = plan, settings
        self.holds_budget = settings.hold_budget

    def named(self, name: str) -> Policy:
        """Return a policy with the plan's constants and price, if the plan has it."""
        planned = self._plan.policies if self._plan else {}
        usual = planned[DEFAULT_POLICY].objective if planned else "posts"
        policy = planned.get(name) or policy_named(name)
        return replace(policy, objective=self._settings.objective or usual)

    def budget(self, stored: Budget | None, platform: str = "", most: float = math.inf) -> Budget:
        """Return the stored budget, or a new one, at the present target."""
        planned = self._plan.budget if self._plan else DEFAULT_BUDGET
        budget = stored or Budget(planned, math.log(self.named(DEFAULT_POLICY).price))
        own = {str(name): each for name, each in self._settings.budgets.items()}.get(platform)
        budget.change_to(max(min(own or self._settings.budget or planned, most), SMALLEST_BUDGET))
        return budget
