"""Lets every worker of a cluster join a spider that takes its work from the warehouse.

The step posts a call, and each worker starts a helper for it, beside its slots for steps: polling
never ends, and would otherwise keep those slots from studies.
"""

import time
from typing import Any

import dagster as dg

from assets.fetching import run_spider
from assets.progress import say, warn
from nextpoll.errors import NextpollError
from scrapers.fetching.settings import FetchArguments
from warehouse.broker import Broker, broker_url, unique_name
from warehouse.workspace import Workspace

_LOOK_AGAIN_SECONDS = 0.25


def run_shared_spider(
    context: dg.AssetExecutionContext | dg.OpExecutionContext,
    workspace: Workspace,
    spider: str,
    arguments: FetchArguments,
) -> dict[str, Any]:
    """Run a spider here and on the workers, and add up the numbers and lists in their results."""
    try:
        broker = Broker(workspace) if broker_url() else None
    except NextpollError as error:  # Posts that are not polled now may be gone later.
        broker = None
        warn(context, f"{error} Going on without the workers.")
    if broker is None:
        return run_spider(context, workspace, spider, arguments)
    call = unique_name(context.run.run_id)
    job = {"spider": spider, "arguments": arguments.model_dump(mode="json")}
    with broker.presence("caller", call):
        with broker.presence("call", call, job):
            results = [run_spider(context, workspace, spider, arguments)]
        answers = _final_answers(broker, call)
    for helper, answer in answers.items():
        if "result" in answer:
            say(context, f"{helper} took part.")
            results.append(answer["result"])
        else:
            warn(context, f"{helper} dropped out: {answer['problem']}")
    if len(results) <= len(answers):  # Take over what they left.
        results.append(run_spider(context, workspace, spider, arguments))
    return {key: _total([result[key] for result in results]) for key in results[0]}


def _final_answers(broker: Broker, call: str) -> dict[str, Any]:
    try:
        while any(broker.is_present("helper", name) for name in broker.answers(call)):
            time.sleep(_LOOK_AGAIN_SECONDS)
        return {helper: answer for helper, answer in broker.answers(call).items() if answer}
    except broker.Unavailable:
        return {"Redis": {"problem": "it does not answer."}}


def _total(values: list[Any]) -> Any:
    if isinstance(values[0], list):
        return list(dict.fromkeys(item for items in values for item in items))
    return sum(values)
