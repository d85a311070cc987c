"""One message serves the command line and the UI, and neither shows a user a stack trace."""

import ast
import errno
import os
import re
import sqlite3
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster_postgres.utils import DagsterPostgresException

from nextpoll.errors import users_mistake
from pipelines.definitions import defs
from pipelines.instance import open_instance
from pipelines.ui_language import JOBS, in_ui_words, settings
from warehouse.artifacts import Artifacts
from warehouse.paths import FOLDER_VARIABLE

ROOT = Path(__file__).parents[2]


def messages():
    """Every text below the command line that names a flag or a command, but for docstrings."""
    for package in ("nextpoll", "warehouse", "scrapers", "assets", "pipelines/jobs"):
        for path in sorted((ROOT / package).rglob("*.py")):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                if isinstance(node, ast.JoinedStr):
                    skipped |= set(map(id, node.values))
                    text = "".join(
                        getattr(p, "value", "") if type(p) is ast.Constant else "X"
                        for p in node.values
                    )
                elif isinstance(node, ast.Constant) and id(node) not in skipped:
                    text = str(node.value)
                else:
                    continue
                if " " in text and re.search(r"(^|[\s(])--[a-z]|['`:] ?nextpoll [a-z]", text):
                    yield f"{path.relative_to(ROOT)}:{node.lineno}", text


def test_every_message_in_the_source_can_be_said_in_the_ui():
    without_a_job = "alert|export|serve|ui|worker|delete|override|pause|resume|search|policies"
    found = list(messages())
    assert len(found) > 30
    for place, message in found:
        said = re.sub(rf"'nextpoll ({without_a_job})\b[^']*'", "", in_ui_words(message))

        assert not re.search(r"--[a-z]|['`:] ?nextpoll [a-z]", said), f"{place}: {said}"
        # A word taken for a value must be one. If it is prose, add it to ui_language._PROSE.
        for name, word in re.findall(r"`(\w+): \[?(?!true|false)([a-z-]+)\]?`", said):
            field = settings()[name]
            choices = [
                value.config_value for value in getattr(field.config_type, "enum_values", [])
            ]
            assert word in choices or word in field.description, f"{place}: {said}"


def test_the_jobs_and_settings_that_stand_for_commands_exist():
    for job, argument in JOBS.values():
        assert defs.resolve_job_def(job) and (not argument or argument in settings())


@pytest.mark.parametrize(
    ("terminal", "ui"),
    [
        ("Add --date-format excel; see --timezone.", "Add `date_format: excel`; see `timezone`."),
        ("Give --timezone a name.", "Give `timezone` a name."),
        ("Take a new --name, or --restart it.", "Take a new partition, or `restart: true` it."),
        ("Add it with --no-check", "Add it with `check: false`"),
        ("Pass --allow-private 10.0.0.1.", "Pass `allow_private: [10.0.0.1]`."),
        ("Add some with 'nextpoll add'.", "Add some with the job add_feeds."),
        ("Run 'nextpoll stories --name a'.", "Launch the job group_stories with partition a."),
        ("Run: nextpoll index U", "Launch the job index_site with `url: U`"),
        ("See 'nextpoll export feeds --name a'.", "See 'nextpoll export feeds --name a'."),
        ("a--seed.csv has '--seed' and --nonsense", "a--seed.csv has '--seed' and --nonsense"),
    ],
)
def test_wording(terminal, ui):
    assert in_ui_words(terminal) == ui


def failure_of(workspace, job, partition, **ops):
    """Run a job as the UI does, and return what its page says of the step and of the run."""
    config = {"ops": {op: {"config": values} for op, values in ops.items()}}
    tags = {"dagster/partition": partition} if partition else {}
    with open_instance(workspace, captures_output=False) as instance:
        instance.add_dynamic_partitions("dataset", ["default"])
        result = defs.resolve_job_def(job).execute_in_process(
            config, instance, raise_on_error=False, tags=tags
        )
        entries = instance.all_logs(result.run_id)
    step = next(e.dagster_event for e in entries if e.dagster_event_type == "STEP_FAILURE")
    ending = entries[-1].dagster_event.job_failure_data.error
    return step.step_failure_data.error, f"{entries[-1].message}{ending or ''}"


@pytest.mark.parametrize(
    ("job", "partition", "ops", "expected"),
    [
        ("study", "default", {"run_stages": {"window": 0}}, "0 will not do for `window`. It "),
        ("study", None, {}, "Pick a dataset"),
        ("refresh_snapshot", None, {}, "Pick a dataset"),
        ("poll_feeds", "default", {}, "the job add_feeds"),
        ("import_posts", "default", {"imported_posts": {"files": ["no.csv"]}}, "starts from /"),
        ("import_posts", "default", {"imported_posts": {"files": ["a.csv"]}}, "`date_format: day"),
    ],
)
def test_a_mistake_is_recorded_without_a_stack(
    workspace, tmp_path, monkeypatch, job, partition, ops, expected
):
    (tmp_path / "a.csv").write_text("feed,time\na,01/02/2024 10:00\n")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))

    error, last_line = failure_of(workspace, job, partition, **ops)

    assert expected in error.message
    assert (error.to_string(), last_line) == (error.message, error.message)


def test_a_bug_keeps_its_stack(workspace, monkeypatch):
    monkeypatch.setattr("assets.imports.import_files", lambda *_: 1 / 0)

    error, _ = failure_of(workspace, "import_posts", "default", imported_posts={"sample": True})

    assert "ZeroDivisionError" in error.to_string() and "Stack Trace" in error.to_string()


def test_a_name_that_cannot_be_used_is_not_added(workspace):
    with open_instance(workspace) as instance:
        with pytest.raises(dg.DagsterError, match="'R&D' cannot be a name"):
            instance.add_dynamic_partitions("dataset", ["fine", "R&D"])

        assert instance.get_dynamic_partitions("dataset") == []


@pytest.mark.parametrize(
    "target", [(Artifacts, "write_table"), (dg.DagsterInstance, "add_dynamic_partitions")]
)
def test_a_full_disk_is_one_line_inside_and_outside_a_step(cli, tmp_path, monkeypatch, target):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "/data/file")

    (tmp_path / "a.csv").write_text("feed,time\na,2024-01-02T10:00Z\n")
    monkeypatch.setattr(*target, full)

    said = cli("run", tmp_path / "a.csv", status=1).err

    assert said.splitlines()[-1].startswith("Error: The disk that holds /data/file is full.")
    assert "Traceback" not in said


def test_a_full_disk_is_found_under_the_errors_of_cleaning_up():
    cleaning = ValueError("closed file")
    cleaning.__context__ = RuntimeError("No space left on device (os error 28)")

    assert "is full" in str(users_mistake(ExceptionGroup("tasks", [cleaning])))
    assert users_mistake(OSError(errno.EIO, "Input/output error")) is None


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (sa.exc.OperationalError("INSERT", (), sqlite3.OperationalError("disk I/O error")), "full"),
        (DagsterPostgresException("too many retries for DB connection"), "PostgreSQL is out of"),
    ],
)
def test_a_run_outlives_lost_messages_and_ends_in_one_line_if_its_events_are_lost(
    cli, monkeypatch, tmp_path, fault, words
):
    store, lost = SqliteEventLogStorage.store_event, []

    def unless_lost(storage, event):
        if is_lost(event):
            lost.append(event)
            raise fault
        store(storage, event)

    (tmp_path / "a.csv").write_text("feed,time\na,2024-01-02T10:00Z\n")
    monkeypatch.setattr(SqliteEventLogStorage, "store_event", unless_lost)

    is_lost = lambda event: not event.is_dagster_event  # noqa: E731
    outcome = cli("import", tmp_path / "a.csv")
    assert lost and "Imported 1 new" in outcome.out and "Exception" not in outcome.err

    lost.clear()
    is_lost = lambda event: lost or event.dagster_event_type == "STEP_OUTPUT"  # noqa: E731
    said = cli("import", tmp_path / "a.csv", status=1).err
    assert said.splitlines()[-1].startswith("Error: ") and words in said.splitlines()[-1]
    assert "Traceback" not in said and "INSERT" not in said


def test_a_failed_runs_log_still_ends_with_its_cause_after_a_sensor_has_seen_it(cli, workspace):
    cli("import", "missing.csv", status=1)

    with open_instance(workspace) as instance:
        [run] = instance.get_runs()
        said = (
            f'Sensor "analyse_after_failed_crawl" acted on run status FAILURE of run {run.run_id}.'
        )
        instance.report_engine_event(said, run)
        assert "missing.csv" in instance.all_logs(run.run_id)[-1].message
