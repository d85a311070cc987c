from nextpoll.study.catalog import STUDIES_FOLDER
from warehouse.datasets import dataset_names
from warehouse.exports import Export
from warehouse.study.results import LISTED, listed
from warehouse.study.shelf import Shelf
from warehouse.workspace import Workspace

EXPORT = Export(
    description="One row per kept study, oldest first.",
    columns=LISTED,
    types={"budget": float, "delay_ratio": float, "live": bool},
    rows=lambda _, dataset: listed(Shelf(Workspace.from_environment(), dataset)),
    # A dataset that only has a bundle's study is not in the warehouse.
    names=lambda connection: {
        *dataset_names(connection),
        *Workspace.from_environment().artifacts.names(STUDIES_FOLDER),
    },
)
