"""Lists every name that a user's program, script or saved setting can depend on, one a line.

For a new release, run ``python -m tests.support.surface > tests/releases/VERSION.txt``.
"""

import contextlib
import importlib
import inspect
import io
import pkgutil
import re
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

import nextpoll
from nextpoll.settings import Settings
from pipelines.cli.main import main
from pipelines.web import routes
from warehouse.exports import find_export, table_names

ROOT = Path(nextpoll.__file__).parent.parent
PACKAGES = ("pipelines", "assets", "scrapers", "warehouse", "nextpoll")
# The modules that the manual names, with what it tells people to use in them.
MODULES = {
    "assets.fetching": ["run_spider"],
    "nextpoll.polling.policies": [],
    "nextpoll.polling.policy": None,
    "nextpoll.polling.registry": None,
    "nextpoll.reports.charts": None,
    "nextpoll.reports.page": None,
    "nextpoll.stories.measures": None,
    "pipelines.launch": ["launch"],
    "scrapers.crawling.spider": ["CrawlSpider"],
    "scrapers.fetching.spider": ["Spider"],
    "scrapers.platforms.adapter": None,
    "scrapers.platforms.api": ["ApiAdapter"],
    "scrapers.platforms.registry": None,
    "scrapers.platforms.settings": None,
    "warehouse.derived": None,
    "warehouse.imports.names": None,
    "warehouse.migrations.draft": [],
    "warehouse.reading": None,
}


def _help(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
    return out.getvalue()


def _commands():
    for command in re.findall(r"^  ([a-z][\w-]*)  ", _help(), re.MULTILINE):
        yield f"command {command}"
        options = _help(command).partition("\nOptions:")[2]
        for line in re.findall(r"^  (-\S+(?: ?[,/] -\S+)*)", options, re.MULTILINE):
            yield from (f"flag {command} {flag}" for flag in re.findall(r"--?\w[\w-]*", line))


def _config_keys(kind, path):
    for name, field in getattr(kind, "fields", {}).items():
        if "config" in path:
            yield ".".join([*path, name])
        yield from _config_keys(field.config_type, [*path, name])


def _dagster():
    from pipelines.definitions import defs

    repository = defs.get_repository_def()
    for job in repository.get_all_jobs():
        if not job.name.startswith("__"):
            yield f"job {job.name}"
            ops = job.run_config_schema.config_type.fields["ops"].config_type
            yield from (f"config {job.name} {key}" for key in _config_keys(ops, []))
    graph = repository.asset_graph
    for key in graph.get_all_asset_keys():
        yield f"asset {key.to_user_string()}"
        partitions = graph.get(key).partitions_def
        parts = [d.partitions_def for d in getattr(partitions, "partitions_defs", ())]
        for name in filter(None, (getattr(p, "name", None) for p in parts or [partitions])):
            yield f"partitions {key.to_user_string()} {name}"
    yield from (f"check {k.asset_key.to_user_string()} {k.name}" for k in graph.asset_check_keys)
    yield from (f"sensor {each.name}" for each in repository.sensor_defs)
    yield from (f"schedule {each.name}" for each in repository.schedule_defs)


def _settings(model, path):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if inner := [k for k in kinds if inspect.isclass(k) and issubclass(k, BaseModel)]:
            yield from _settings(inner[0], [*path, name])
        else:
            yield f"setting {'.'.join([*path, name])}"


def _variables():
    sources = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    for path in sources:
        yield from (f"variable {name}" for name in re.findall(r"NEXTPOLL_\w+", path.read_text()))


def _routes():
    for found in pkgutil.iter_modules(routes.__path__):
        module = importlib.import_module(f"{routes.__name__}.{found.name}")
        for name in ("router", "public_router"):
            for route in getattr(getattr(module, name, None), "routes", ()):
                yield from (f"route {method} {route.path}" for method in route.methods)


def _members(name, value):
    """A function with its parameters, or a class with its public methods and fields."""
    yield f"python {name}"
    if inspect.isclass(value):
        own = [kind for kind in value.__mro__ if kind.__module__.startswith(PACKAGES)]
        names = {n for kind in own for n in (*vars(kind), *inspect.get_annotations(kind))}
        for member in names - {"model_config"}:
            if not member.startswith("_"):
                yield from _members(f"{name}.{member}", getattr(value, member, None))
    elif inspect.isfunction(value):
        yield from (f"python {name}({each})" for each in inspect.signature(value).parameters)


def _python():
    for name in nextpoll.__all__:
        yield from _members(f"nextpoll.{name}", getattr(nextpoll, name))
    for path, names in MODULES.items():
        module = importlib.import_module(path)
        yield f"module {path}"
        for name, value in vars(module).items():
            is_ours = str(getattr(value, "__module__", "")).startswith(PACKAGES)
            if name in names if names is not None else is_ours and not name.startswith("_"):
                yield from _members(f"{path}.{name}", value)


def surface():
    columns = (f"column {t} {name}" for t in table_names() for name in find_export(t).columns)
    parts = (_commands(), _dagster(), _settings(Settings, []), _variables(), _routes(), _python())
    return sorted({*columns, *(line for part in parts for line in part)})


if __name__ == "__main__":
    print("\n".join(surface()))
