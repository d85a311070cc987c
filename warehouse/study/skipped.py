"""What the imports of a dataset left out, which a study of it must own up to."""

from pathlib import PurePath

import sqlalchemy as sa

from nextpoll.plurals import counted
from warehouse.database import Connection
from warehouse.tables.imports import imported_files, skipped_rows

_MOST_NAMED = 3


def skipped_notice(connection: Connection, dataset: str) -> str | None:
    """Say how many rows were skipped, in which files and mostly why; or nothing, if none was."""
    count = sa.func.count().label("skipped")
    query = sa.select(count).join_from(imported_files, skipped_rows).order_by(count.desc())
    query = query.where(imported_files.c.dataset == dataset)
    file = imported_files.c["file", "row_count"]
    files = connection.execute(query.add_columns(*file).group_by(*file).order_by(*file)).all()
    if not files:
        return None
    reason = skipped_rows.c.reason
    commonest = connection.execute(query.add_columns(reason).group_by(reason).limit(1)).one()
    parts = [
        f"{each.skipped:,} of {each.row_count:,} rows of {PurePath(each.file).name}"
        if each.row_count
        else f"{counted(each.skipped, 'row')} of {PurePath(each.file).name}"
        for each in files[:_MOST_NAMED]
    ]
    if others := sum(each.skipped for each in files[_MOST_NAMED:]):
        parts.append(f"{counted(others, 'row')} of other files")
    return (
        f"The import skipped {', '.join(parts)}, so this study lacks their posts. The commonest "
        f"reason: {commonest.reason}. List them with 'nextpoll export skipped --name {dataset}'."
    )
