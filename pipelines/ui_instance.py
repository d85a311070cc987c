"""Makes what Dagster records fit for the person who reads it in the UI.

Every process of a workspace writes through this class, so no asset or op has to remember to.
"""

import sys
from collections.abc import Sequence
from typing import Any

import dagster as dg
from dagster._core.errors import DagsterUserCodeProcessError
from dagster._core.events import AssetObservationData, JobFailureData, StepMaterializationData
from dagster._core.execution.plan.objects import ErrorSource, StepFailureData
from dagster._core.execution.plan.outputs import StepOutputData
from dagster._core.instance.ref import InstanceRef
from dagster_shared.error import SerializableErrorInfo

from assets.io_manager import TRIAL_TAG
from nextpoll.errors import NextpollError, users_mistake
from nextpoll.names import checked_name
from pipelines.runs import Watcher
from pipelines.sqlite_storage import close_idle_connections, reuse_connections_and_revisions
from pipelines.ui_language import in_ui_words
from warehouse.errors import explained

_NO_PARTITION = (
    "This run has no partition, so there is nothing for it to work on. Pick a dataset, crawl, site "
    "or topic under Partition at the top of the launchpad, or type a new name there, and launch it "
    "again."
)

reuse_connections_and_revisions()


class UiInstance(dg.DagsterInstance):
    """Records a user's mistake as its cause and remedy alone, rounds figures, refuses bad names."""

    watch: Watcher | None = None
    config_defaults = staticmethod(InstanceRef.config_defaults)

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    def dispose(self) -> None:
        super().dispose()
        close_idle_connections()

    def add_dynamic_partitions(
        self, partitions_def_name: str, partition_keys: Sequence[str]
    ) -> None:
        try:
            names = [checked_name(key) for key in partition_keys]
        except NextpollError as error:  # The UI shows only this kind of error without its stack.
            raise DagsterUserCodeProcessError(  # type: ignore[no-untyped-call]
                error, user_code_process_error_infos=[_plain(str(error))]
            ) from error
        super().add_dynamic_partitions(partitions_def_name, names)

    def handle_new_event(self, event: dg.EventLogEntry, **batching: Any) -> None:
        if (happened := event.dagster_event) is None:
            event = event._replace(user_message=in_ui_words(event.user_message))
        elif happened.is_engine_event and " acted on run status FAILURE " in event.message:
            return  # A sensor that watches failures says this of every one, after its cause.
        elif failure := self._explained(event.run_id, happened):
            event = event._replace(dagster_event=failure, user_message=failure.message or "")
        else:
            happened = _with_round_figures(happened)
            if happened.is_step_materialization and self._is_trial(event.run_id):
                happened = _as_observation(happened)
            event = event._replace(dagster_event=happened)
        try:
            super().handle_new_event(event, **batching)
        except Exception as error:
            if not (fault := users_mistake(error) or explained(error)):
                raise
            if happened:  # A mere message is on the terminal too, and a poller must outlive this.
                raise fault from None
        if self.watch:
            self.watch(event)

    def _is_trial(self, run_id: str) -> bool:
        run = self.get_run_by_id(run_id) if run_id else None
        return run is not None and TRIAL_TAG in run.tags

    def _explained(self, run_id: str, event: dg.DagsterEvent) -> dg.DagsterEvent | None:
        """Return a failure without its stack trace, unless a bug caused it."""
        data = event.event_specific_data
        if isinstance(data, JobFailureData) and data.first_step_failure_event:
            # A run's page opens at its last event, so that one repeats the cause.
            entries = self.all_logs(run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
            first = entries[0].get_dagster_event() if entries else data.first_step_failure_event
            error = first.step_failure_data.error
            if error is None or error.stack:
                return None
            data = data._replace(first_step_failure_event=first, error=None)
            return event._replace(event_specific_data=data, message=error.message)
        # Dagster records a failure while it handles the exception, which is therefore at hand.
        if not getattr(data, "error", None) or not (message := _cause_and_remedy(sys.exception())):
            return None
        if isinstance(data, StepFailureData):  # Of other sources, the UI expects a nested error.
            data = data._replace(error_source=ErrorSource.FRAMEWORK_ERROR)
        data = data._replace(error=_plain(message))  # type: ignore[union-attr, call-arg]
        return event._replace(event_specific_data=data, message=message)


def _as_observation(event: dg.DagsterEvent) -> dg.DagsterEvent:
    """Record a trial's table without making it the asset's latest, which is the live study's."""
    made = event.step_materialization_data.materialization
    seen = dg.AssetObservation(made.asset_key, partition=made.partition, metadata=made.metadata)
    return event._replace(
        event_type_value=dg.DagsterEventType.ASSET_OBSERVATION.value,
        event_specific_data=AssetObservationData(seen),
    )


def _with_round_figures(event: dg.DagsterEvent) -> dg.DagsterEvent:
    data = event.event_specific_data
    if isinstance(data, StepMaterializationData):
        made = data.materialization
        data = data._replace(materialization=made._replace(metadata=_rounded(made.metadata)))
    elif isinstance(data, StepOutputData):
        data = data._replace(metadata=_rounded(data.metadata))
    return event._replace(event_specific_data=data)


def _rounded(value: Any) -> Any:
    """Round every fraction in metadata to two decimals, or to three digits if it is below 1."""
    if isinstance(value, float):
        return round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")
    if isinstance(value, dg.FloatMetadataValue | dg.JsonMetadataValue):
        return type(value)(_rounded(value.value))
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    return list(map(_rounded, value)) if isinstance(value, list) else value


def _cause_and_remedy(error: BaseException | None) -> str | None:
    if isinstance(error, dg.DagsterError) and "non-partitioned run" in str(error):
        return _NO_PARTITION
    mistake = error and users_mistake(error)
    return in_ui_words(str(mistake)) if mistake else None


def _plain(message: str) -> SerializableErrorInfo:
    return SerializableErrorInfo(message, stack=[], cls_name=NextpollError.__name__)
