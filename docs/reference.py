"""Writes docs/reference.md from the help texts, descriptions and docstrings in the code."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

import nextpoll
from nextpoll.scheduling.registry import POLICIES
from nextpoll.settings import Settings
from nextpoll.study.tables import STUDY_TABLES
from pipelines.cli.main import application
from pipelines.definitions import defs
from warehouse.exports import find_export, table_names

PAGE = Path(__file__).with_suffix(".md")
_PUBLIC_MEMBERS = {
    "Scheduler": "observe due add postpone remove budget dumps loads",
    "ReplayResult": "polls polls_by_feed",
    "KeptStudy": "table",
}

Blocks = Iterator[str]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _paragraphs(text: str) -> Blocks:
    for paragraph in text.replace("``", "`").split("\n\n"):
        if heading := re.match(r"(\w+)s:\n", paragraph):
            entries = re.split(r"\n {4}(?=\S)", paragraph)[1:]
            rows = (entry.split(": ", 1) for entry in entries)
            kind = "Argument" if heading[1] == "Arg" else heading[1]
            yield _table([kind, "Meaning"], ((f"`{names}`", what) for names, what in rows))
        else:
            yield " ".join(paragraph.split())


def _command(command: Any, name: str, parent: Any) -> Blocks:
    context = command.make_context(name, [], parent=parent, resilient_parsing=True)
    command = context.command
    yield f"#### `{context.command_path}`"
    yield from _paragraphs(command.help)
    records = [record for each in command.params if (record := each.get_help_record(context))]
    if records:
        yield _table(
            ["Argument or option", "Meaning"],
            (
                (f"`{re.sub(r' <(str|path|list[^>]*|[a-z]+ range)>$', '', spelt)}`", text)
                for spelt, text in records
            ),
        )
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from _command(subcommand, inner, context)


def commands() -> Blocks:
    root: Any = typer.main.get_command(application())
    context = root.make_context("nextpoll", [], resilient_parsing=True)
    yield "## Commands"
    yield "Every command also explains itself with `--help`."
    for task, names in root.by_task():
        yield f"### {task}"
        for name in names:
            yield from _command(root.commands[name], name, context)


def _is_section(kind: Any) -> bool:
    return inspect.isclass(kind) and issubclass(kind, BaseModel)


def _toml(value: Any) -> str:
    if isinstance(value, BaseModel):
        return f"{{ {', '.join(f'{key} = {_toml(own)}' for key, own in value)} }}"
    return json.dumps(value)


def _choices(kind: Any) -> str:
    for each in (kind, *get_args(kind)):
        if get_origin(each) is Literal and get_origin(kind) is not dict:
            return f" It is one of {', '.join(f'`{choice}`' for choice in get_args(each))}."
    return ""


def _section(model: type[BaseModel], paths: Sequence[str]) -> Blocks:
    rows, inner = [], {}
    for name, field in model.model_fields.items():
        kind = field.annotation
        if get_origin(kind) is dict and _is_section(get_args(kind)[1]):
            kind, name = get_args(kind)[1], f'{name}."NAME"'
        if _is_section(kind) and not field.description:
            inner.setdefault(kind, []).append(".".join([*paths[:1], name]))
            continue
        if not field.description:
            raise ValueError(f"The setting {name} of {model.__name__} needs a description.")
        default = "" if field.default in (None, "", [], {}) else f"`{_toml(field.default)}`"
        rows.append((f"`{name}`", default, field.description + _choices(kind)))
    if rows:
        yield f"### {', '.join(f'`[{path}]`' for path in paths)}"
        yield _table(["Key", "Default", "Meaning"], rows)
    for kind, names in inner.items():
        yield from _section(kind, names)


def settings() -> Blocks:
    yield "## Settings"
    yield "These go in `nextpoll.toml` in the workspace. Secrets come only from the environment."
    yield from _section(Settings, [])


def tables() -> Blocks:
    yield "## Tables"
    yield "`nextpoll export TABLE` writes each of these."
    exports = {name: find_export(name) for name in table_names()}
    yield _table(
        ["Table", "Content", "Columns"],
        ((f"`{n}`", own.description, f"`{' '.join(own.columns)}`") for n, own in exports.items()),
    )
    yield "### Tables of a study"
    yield _table(["Table", "Content"], ((f"`{n}`", t.description) for n, t in STUDY_TABLES.items()))


def policies() -> Blocks:
    yield "## Policies"
    yield _table(["Policy", "Rule"], ((f"`{n}`", own.description) for n, own in POLICIES.items()))


def _when(automation: Any) -> str:
    if cron := getattr(automation, "cron_schedule", None):
        return f"`{cron}`"
    return f"Every {automation.minimum_interval_seconds} seconds"


def dagster() -> Blocks:
    repository = defs.get_repository_def()
    jobs = [job for job in repository.get_all_jobs() if not job.name.startswith("__")]
    yield "## Jobs"
    yield _table(["Job", "Purpose"], ((f"`{job.name}`", job.description or "") for job in jobs))
    yield "## Schedules and sensors"
    yield _table(
        ["Name", "When (cron in UTC)", "At first", "Purpose"],
        (
            (f"`{a.name}`", _when(a), "on" if a.default_status.name == "RUNNING" else "off", text)
            for a in (*repository.schedule_defs, *repository.sensor_defs)
            for text in [a.description or ""]
        ),
    )
    graph = repository.asset_graph
    checks = map(graph.get_check_spec, sorted(graph.asset_check_keys, key=str))
    yield "## Checks"
    yield _table(
        ["Asset", "Check", "Expectation", "A failure"],
        (
            (
                f"`{check.asset_key.to_user_string()}`",
                f"`{check.name}`",
                check.description or "",
                "Stops the run" if check.blocking else "Is reported",
            )
            for check in checks
        ),
    )


def _signature(function: Any) -> str:
    if isinstance(function, property):
        return ""
    given = inspect.signature(function).parameters.values()
    plain = [
        each.replace(
            annotation=each.empty, default=None if callable(each.default) else each.default
        )
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in given
        if each.name != "self"
    ]
    return str(inspect.Signature(plain))


def python() -> Blocks:
    yield "## Python API"
    yield "These names in `nextpoll` are the whole public API. Every other module may change."
    for name in sorted(nextpoll.__all__, key=str.swapcase):
        value = getattr(nextpoll, name)
        yield f"### `nextpoll.{name}`"
        if inspect.isfunction(value) or name == "Scheduler":
            yield f"`{name}{_signature(value)}`"
        yield from _paragraphs(inspect.getdoc(value) or "")
        if members := {own: getattr(value, own) for own in _PUBLIC_MEMBERS.get(name, "").split()}:
            yield _table(
                ["Member", "Meaning"],
                (
                    (f"`{own}{_signature(member)}`", (member.__doc__ or "").replace("``", "`"))
                    for own, member in members.items()
                ),
            )


def page() -> str:
    parts = (commands(), settings(), tables(), policies(), dagster(), python())
    blocks = [block for part in parts for block in part]
    headings = [block[3:] for block in blocks if block.startswith("## ")]
    contents = (f"- [{each}](#{each.lower().replace(' ', '-')})" for each in headings)
    opening = ["# Reference", "`make reference` generates this page from the code."]
    return "\n\n".join([*opening, "\n".join(contents), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
