"""The folder that holds all of a user's state, and the way to each store in it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nextpoll.errors import NextpollError
from nextpoll.home import REPORTS_FOLDER, WAREHOUSE_FILE, home_folder, settings_in
from nextpoll.settings import Settings
from warehouse.artifacts import Artifacts
from warehouse.database import Database


@dataclass(frozen=True, repr=False)  # No repr: the URLs may hold passwords.
class Workspace:
    home: Path
    database_url: str | None = None
    artifacts_url: str | None = None

    @classmethod
    def from_environment(cls) -> "Workspace":
        home = home_folder()
        try:
            home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NextpollError(
                f"Cannot create the workspace {home}: {error.strerror}. "
                "Set NEXTPOLL_HOME to a folder that you can write to."
            ) from error
        return cls(
            home,
            os.environ.get("NEXTPOLL_DATABASE_URL") or None,
            os.environ.get("NEXTPOLL_ARTIFACTS_URL") or None,
        )

    @cached_property
    def database(self) -> Database:
        """The warehouse, created or migrated on first use."""
        return Database.open(self.database_url or f"sqlite:///{self.home / WAREHOUSE_FILE}")

    @cached_property
    def artifacts(self) -> Artifacts:
        return Artifacts(self.artifacts_url or str(self.home / "artifacts"))

    @property
    def dagster_home(self) -> Path:
        return self.home / "dagster"

    @property
    def reports(self) -> Path:
        return self.home / REPORTS_FOLDER

    def write_report(self, name: str, html: str, page: str = "index.html") -> Path:
        path = self.reports / name / page
        Artifacts(str(path.parent)).write_bytes(path.name, html.encode())
        return path

    @property
    def config(self) -> Settings:
        """The optional ``nextpoll.toml``, as it is at this moment."""
        return settings_in(self.home)

    def child_environment(self) -> dict[str, str]:
        """Return the environment for child processes, which start with ``-P`` in ``home``."""
        stores = {
            "NEXTPOLL_DATABASE_URL": self.database_url or "",
            "NEXTPOLL_ARTIFACTS_URL": self.artifacts_url or "",
        }
        homes = {"NEXTPOLL_HOME": str(self.home), "DAGSTER_HOME": str(self.dagster_home)}
        return {**os.environ, **stores, **homes}

    def close(self) -> None:
        if "database" in self.__dict__:
            self.database.close()
