"""Rewords a message for the UI, which has settings and jobs in place of flags and commands."""

import re
from functools import cache
from typing import Any

# The job that does a command's work, and the setting that takes the command's argument.
JOBS = {
    "add": ("add_feeds", "sources"),
    "adopt": ("adopt_study", "study"),
    "articles": ("fetch_articles", ""),
    "backup": ("back_up_workspace", "file"),
    "bands": ("sweep_band", ""),
    "bundle": ("bundle_study", "study"),
    "collect": ("collect", ""),
    "compare": ("compare_studies", "studies"),
    "crawl": ("crawl_bfs", "seeds"),
    "discover": ("discover", ""),
    "expire": ("retention", ""),
    "focus": ("focus", ""),
    "forget": ("forget_study", "study"),
    "import": ("import_posts", "files"),
    "index": ("index_site", "url"),
    "keywords": ("keywords", "url"),
    "poll": ("poll_feeds", ""),
    "run": ("study", "files"),
    "status": ("check_polling", ""),
    "stories": ("group_stories", ""),
    "studies": ("list_studies", ""),
    "sweep": ("sweep_parameters", ""),
    "tune": ("tune_forecast", ""),
    "web-report": ("analyse_crawl", ""),
}
# The flags that the UI knows by another name than their own.
RENAMED = {
    "all": "everything",
    "from": "from_study",
    "glossary": "path",
    "keywords": "file",
    "name": "partition",
    "origin": "origins",
    "strategy": "job",
}
# After a flag, these go on with the sentence. Any other word is the flag's value.
_PROSE = (
    "a|again|an|and|applies|are|as|at|but|can|changes|first(?! or|\\.)|for|from|if|in|is|it|may|"
    "must|of|on|only|or|says|so|that|the|to|too|was|when|which|will|with|would"
)
_FLAG = rf"--(?P<flag>[a-z][a-z-]*)(?: (?!(?:{_PROSE})\b)(?P<value>[\w\[][^\s,;']*(?<!\.)))?"
_COMMAND = r"(?P<run>[Rr]un:? )?(?:'nextpoll (?P<quoted>[^']+)'|(?<=: )nextpoll (?P<last>.+)$)"
_MENTION = re.compile(rf"{_COMMAND}|(?<![^\s(]){_FLAG}")


def in_ui_words(message: str) -> str:
    """Replace each flag with its setting, and each command with its job if it has one."""
    return _MENTION.sub(lambda found: (_setting if found["flag"] else _job)(found), message)


@cache
def settings() -> dict[str, Any]:
    """Return the fields of all launchpads, by name."""
    from pipelines.definitions import defs  # Only a run needs it, and a run has loaded it.

    ops = {op.name: op for job in defs.resolve_all_job_defs() for op in job.graph.iterate_op_defs()}
    shapes = [op.config_schema.as_field().config_type for op in ops.values()]
    return {name: field for shape in shapes for name, field in getattr(shape, "fields", {}).items()}


def _setting(found: re.Match[str]) -> str:
    flag, value = found["flag"], found["value"]
    name = RENAMED.get(flag) or flag.removeprefix("no-").replace("-", "_")
    rest = f" {value}" if value else ""
    if name in ("partition", "job"):
        return name + rest
    if name not in settings():
        return found[0]
    config_type = settings()[name].config_type
    if config_type.key.endswith("Bool") or "BoolSource" in config_type.key:
        return f"`{name}: {str(not flag.startswith('no-')).lower()}`{rest}"
    if value and "Array" in config_type.key:
        return f"`{name}: [{value}]`"
    return f"`{name}: {value}`" if value else f"`{name}`"


def _job(found: re.Match[str]) -> str:
    command, _, rest = (found["quoted"] or found["last"]).partition(" ")
    if command not in JOBS:
        return found[0]
    job, argument = JOBS[command]
    if rest and not rest.startswith("--"):
        rest = f"--{argument.replace('_', '-')} {rest}"
    given = " and ".join(map(in_ui_words, re.split(" (?=--)", rest)))
    verb = {"R": "Launch ", "r": "launch "}[found["run"][0]] if found["run"] else ""
    return f"{verb}the job {job}" + (f" with {given}" if given else "")
