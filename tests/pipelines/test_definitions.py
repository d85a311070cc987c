"""What makes the assets, jobs and commands one product."""

import subprocess
import sys

import dagster as dg
import pytest

from pipelines.definitions import defs
from pipelines.instance import open_instance

REPOSITORY = defs.get_repository_def()
GRAPH = defs.resolve_asset_graph()
JOBS = [job for job in REPOSITORY.get_all_jobs() if not job.name.startswith("__")]
AUTOMATIONS = [*REPOSITORY.schedule_defs, *REPOSITORY.sensor_defs]


def named(definition):
    return definition.name


def test_every_asset_has_a_group_a_description_and_kinds():
    for asset in GRAPH.asset_nodes:
        assert asset.description and asset.kinds and asset.group_name != "default", asset.key


def test_all_but_the_phrase_index_is_one_lineage():
    reached, frontier = set(), {dg.AssetKey("posts")}
    while frontier:
        reached |= frontier
        nodes = [GRAPH.get(key) for key in frontier]
        frontier = {key for node in nodes for key in node.parent_keys | node.child_keys} - reached

    assert {GRAPH.get(key).group_name for key in GRAPH.get_all_asset_keys() - reached} == {
        "phrase_indexing"
    }


@pytest.mark.parametrize("job", JOBS, ids=named)
def test_a_job_is_described_and_its_defaults_are_valid(job):
    assert job.description
    assert dg.validate_run_config(job, job.run_config or {})
    for op in job.graph.iterate_op_defs():
        config = op.config_schema.as_field().config_type
        for name, field in getattr(config, "fields", {}).items():
            assert field.description, f"{op.name}.{name}"


@pytest.mark.parametrize("automation", AUTOMATIONS, ids=named)
def test_schedules_and_sensors_do_not_fail_on_a_new_workspace(automation, workspace):
    is_sensor = isinstance(automation, dg.SensorDefinition)
    build = dg.build_sensor_context if is_sensor else dg.build_schedule_context
    with open_instance(workspace) as instance:
        context = build(instance, repository_def=REPOSITORY, resources={"workspace": workspace})
        requests = automation.evaluate_tick(context).run_requests or []

    assert automation.description
    assert [request for request in requests if request.partition_key] == []


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from pipelines.cli.main import main; main(['--help'])", "dagster polars numpy pydantic"),
        ("import pipelines.definitions", "great_expectations matplotlib scrapy sklearn xgboost"),
    ],
)
def test_slow_libraries_are_not_imported_at_the_start(statement, unwanted):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"

    ran = subprocess.run([sys.executable, "-c", f"{report}; {statement}"], capture_output=True)

    assert ran.returncode == 0
    assert set(unwanted.split()) & set(ran.stderr.decode().split()) == set()
