import os
import subprocess

import dagster as dg
from dagster._core.events import EngineEventData
from dagster._core.storage.tags import GRPC_INFO_TAG
from dagster._core.test_utils import create_run_for_test

from pipelines.instance import open_instance
from pipelines.killed_runs import PROCESS_TAG, fail_killed_runs
from warehouse.holders import this_process


def test_only_runs_whose_process_is_gone_are_failed(workspace):
    with subprocess.Popen(["true"]) as ended:
        pass
    machine = this_process().rsplit(":", 2)[0]
    with open_instance(workspace) as instance:

        def started(tags, pid):
            run = create_run_for_test(instance, status=dg.DagsterRunStatus.STARTED, tags=tags)
            message = f"Started process for run (pid: {pid})."
            instance.report_engine_event(message, run, EngineEventData.in_process(pid))
            return run.run_id

        def failed():
            return set(instance.get_run_ids(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])))

        of_command = started({PROCESS_TAG: f"{machine}:{ended.pid}:0"}, ended.pid)
        of_ui = started({GRPC_INFO_TAG: "{}"}, ended.pid)
        started({PROCESS_TAG: this_process()}, os.getpid())
        started({GRPC_INFO_TAG: "{}"}, os.getpid())
        re_executed = {GRPC_INFO_TAG: "{}", PROCESS_TAG: f"{machine}:{ended.pid}:0"}
        started(re_executed, os.getpid())
        started({}, ended.pid)

        fail_killed_runs(instance)
        assert failed() == {of_command}
        fail_killed_runs(instance, ui_is_here=True)
        assert failed() == {of_command, of_ui}
