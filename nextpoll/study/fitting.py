"""Fits and prices all the policies of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nextpoll.scheduling.policy import Policy
from nextpoll.scheduling.pricing import DEFAULT_BUDGET
from nextpoll.scheduling.registry import POLICIES, policy_named
from nextpoll.study.cohort import Study


def usual_fits(study: Study) -> dict[str, Policy]:
    """Fit the shipped policies at the default budget, so that all studies' curves share prices."""
    usual = replace(study, settings=replace(study.settings, budget=DEFAULT_BUDGET))
    return {name: usual.prepared(policy) for name, policy in POLICIES.items()}


@dataclass(frozen=True)
class Fits:
    """The policies that need no more fitting. The ``tuned`` go before those of ``usual_fits``."""

    usual: Mapping[str, Policy]
    tuned: Mapping[str, Policy]

    @property
    def usual_prices(self) -> dict[str, float]:
        return {
            name: float(own.price) for name, own in self.usual.items() if name not in self.tuned
        }

    def priced_for(self, study: Study, further: Sequence[str]) -> list[Policy]:
        """Return the shipped policies and the further ones, at the study's own budget."""
        ready = {**self.usual, **self.tuned}
        priced = self.usual_prices if study.settings.budget == DEFAULT_BUDGET else {}
        return [
            ready[name]
            if name in priced
            else study.prepared(ready.get(name) or policy_named(name), fit=name not in ready)
            for name in (*POLICIES, *further)
        ]
