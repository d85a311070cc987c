"""Derives a command's flags from the models of its options."""

import inspect
import pkgutil
from collections.abc import Callable, Iterator
from enum import Enum
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

Command = TypeVar("Command", bound=Callable[..., None])

_METAVARS = {int: "N", float: "X", str: "TEXT"}


def command(app: typer.Typer, called: str = "", /, **models: str) -> Callable[[Command], Command]:
    """Register a command whose parameters named here are options, each a ``module:Model``.

    Every field becomes a flag, unless the command has a parameter of that name itself. Models that
    share a field share its flag. A model's ``model_fields_set`` are the flags that were given.
    """

    def register(function: Command) -> Command:
        name = called or function.__name__.replace("_", "-")

        class Deferred(TyperCommand):
            """Imports the models only once the command is chosen, to keep the others quick."""

            def make_context(self, *arguments: Any, **settings: Any) -> Any:
                alone = typer.Typer(add_completion=False, rich_markup_mode=None)
                alone.command(name, help=self.help)(_with_flags(function, models))
                return typer.main.get_command(alone).make_context(*arguments, **settings)

        app.command(name, cls=Deferred, help=inspect.getdoc(function))(lambda: None)
        return function

    return register


def _with_flags(function: Callable[..., None], paths: dict[str, str]) -> Callable[..., None]:
    models = {name: pkgutil.resolve_name(path) for name, path in paths.items()}
    own = {
        name: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in models
    }
    flags = {
        name: parameter
        for model in models.values()
        for name, field in model.model_fields.items()
        if name not in own and (parameter := _parameter(name, field))
    }

    def with_flags(_context: typer.Context, **values: Any) -> None:
        sources = {name: _context.get_parameter_source(name) for name in flags}
        given = {name for name, source in sources.items() if source and source.name != "DEFAULT"}
        options = {
            name: model(**{field: values[field] for field in given & model.model_fields.keys()})
            for name, model in models.items()
        }
        function(**{name: values[name] for name in own}, **options)

    context = inspect.signature(with_flags).parameters["_context"]
    parameters = [context, *own.values(), *flags.values()]
    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter | None:
    from nextpoll.options import Flag

    parts = [*field.metadata, *_parts(field.annotation)]
    flag = next((part for part in parts if isinstance(part, Flag)), Flag())
    if not flag.offered:
        return None
    bounds = {key: getattr(p, key) for p in parts for key in ("ge", "le") if hasattr(p, key)}
    kind, default = parts[-1], field.default
    if isinstance(kind, type) and issubclass(kind, Enum):
        kind, default = Literal[tuple(member.value for member in kind)], default and default.value
    metavar, text = flag.metavar or _METAVARS.get(kind), field.description
    if lengths := [
        part.max_length for part in parts if list in parts and hasattr(part, "max_length")
    ]:
        kind = tuple[(kind,) * lengths[0]]  # type: ignore[misc]
    elif list in parts:
        kind, default, text = list[kind], None, f"{text} Repeatable."  # type: ignore[valid-type]
    spelt = flag.name or f"--{name.replace('_', '-')}"
    option = typer.Option(
        f"{spelt}/--no-{spelt[2:]}" if default is True else spelt,
        metavar=metavar,
        help=text,
        min=bounds.get("ge"),
        max=bounds.get("le"),
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else default,
        annotation=Annotated[kind, option],
    )


def _parts(annotation: Any) -> Iterator[Any]:
    """Yield what wraps or annotates a field's type, and last the type of one value."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType, list):
        yield from arguments[1:] if origin is Annotated else [origin]
        yield from _parts(next(each for each in arguments if each is not NoneType))
    else:
        yield annotation
