"""Groups the commands by task in ``nextpoll --help``, with the first tasks and steps first."""

from collections.abc import Iterator
from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Study your data": "run import export replay policies tune sweep",
    "Monitor your sources": "add up poll status search alert stream",
    "Look after feeds": "override pause resume tags opml articles delete expire",
    "Keep and compare studies": "studies compare adopt bundle forget",
    "Find accounts and their histories": "keywords discover collect",
    "Follow stories": "stories story",
    "Crawl the web": "crawl web-report focus seeds bands index lookup",
    "Run the installation": "ui serve backup restore worker copy-to-postgres",
}


class GroupedByTask(TyperGroup):
    def by_task(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each task with its commands. A command that has no task is still listed."""
        for task, names in TASKS.items():
            yield task, [name for name in names.split() if name in self.commands]
        if others := sorted(self.commands.keys() - " ".join(TASKS.values()).split()):
            yield "Other commands", others

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for task, names in self.by_task():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(200))
                        for name in names
                    ]
                )
