"""Adds feeds by their addresses or from an OPML file.

Whoever fills in this form need not be the operator. So it reads no file of this machine, expands
no variable, and reaches a private address only where the settings allow it.
"""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response, UploadFile

from nextpoll.errors import NextpollError
from nextpoll.feeds.tags import tags_in
from nextpoll.names import checked_name
from nextpoll.plurals import counted
from pipelines.web.monitor import DatasetVisit, VisitParam, dataset_path, go_to
from scrapers.feeds.sources import AddArguments, Source, opml_sources
from scrapers.fetching.guard import server_of
from scrapers.fetching.process import run_spider
from warehouse.polling.schedules import enrol

router = APIRouter(prefix="/datasets/{name}")

# Each address is fetched while the browser waits. Those of an OPML file are not.
_MOST_ADDRESSES = 100


@dataclass
class Addition:
    addresses: Annotated[str, Form()] = ""
    tags: Annotated[str, Form()] = ""
    dataset: Annotated[str, Form()] = ""
    full_text: Annotated[bool, Form()] = False


@router.get("/add")
def add_page(visit: VisitParam) -> Response:
    return visit.show("add", form=Addition(dataset=visit.dataset), problems=[])


@router.post("/add")
def add_feeds(
    visit: VisitParam, form: Annotated[Addition, Depends()], opml: UploadFile | None = None
) -> Response:
    problems: list[str] = []
    try:
        dataset = checked_name(form.dataset.strip() or visit.dataset)
        arguments = _arguments(visit, dataset, form, opml, problems)
        result = run_spider(visit.workspace, "scrapers.feeds.spider:AddSpider", arguments)
    except NextpollError as error:
        return visit.show("add", 400, form=form, error=str(error), problems=problems)
    if result["added"]:
        with visit.workspace.database.write() as connection:
            enrol(connection, dataset, visit.now, server_of)
    said = f"Added {counted(result['added'], 'feed')}."
    if known := result["accepted"] - result["added"]:
        said += f" {known:,} {'was' if known == 1 else 'were'} there already."
    if problems := [*result["problems"], *problems]:
        status = 200 if result["accepted"] else 400
        return visit.show("add", status, form=form, said=said, problems=problems)
    return go_to(f"{dataset_path(dataset)}/feeds?sort=added", said)


def _arguments(
    visit: DatasetVisit, dataset: str, form: Addition, opml: UploadFile | None, problems: list[str]
) -> AddArguments:
    sources = [Source(text=text) for text in dict.fromkeys(form.addresses.split())]
    if len(sources) > _MOST_ADDRESSES:
        raise NextpollError(f"These are over {_MOST_ADDRESSES} addresses. Upload them as OPML.")
    if opml and opml.filename:
        listed = opml_sources(opml.file.read(), opml.filename, problems.append)
        if listed is None:
            raise NextpollError(f"{opml.filename} is not OPML. Export it from your feed reader.")
        sources += [source.model_copy(update={"place": None}) for source in listed]
    if not sources:
        raise NextpollError("There is nothing to add. Give an address or an OPML file with feeds.")
    tags = tags_in(form.tags)
    return AddArguments(
        dataset=dataset,
        sources=[each.model_copy(update={"tags": [*each.tags, *tags]}) for each in sources],
        full_text=form.full_text,
        is_trusted=False,
        **visit.request.app.state.fetching.model_dump(),
    )
