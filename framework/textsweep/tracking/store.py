"""Finds and opens the MLflow store."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock

from textsweep.settings import Tracking
from textsweep.system.errors import UserError
from textsweep.system.full_disk import is_full_disk
from textsweep.system.quoting import command_line
from textsweep.system.redaction import redact
from textsweep.system.signals import uninterrupted
from textsweep.tracking.environment import using_mlflow
from textsweep.tracking.failures import announcing_slow_call, failure_message
from textsweep.tracking.head_start import put_in_place
from textsweep.tracking.relocation import ARTIFACTS, follow_move

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_DATABASE = "mlflow.db"
_SQLITE = "sqlite:///"


class Store:
    """The store at `uri`, else at MLFLOW_TRACKING_URI, else mlflow.db in `folder`."""

    def __init__(self, uri: str | None, folder: Path | None = None) -> None:
        self._explicit_uri = uri
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_DATABASE
        if "***" in self.uri:  # a sweep masks the password in the URI that it gives its jobs
            self.uri = _restore_password(self.uri)
        self.database: Path | None = None
        if self.uri.startswith(_SQLITE) or re.fullmatch(r"(?!\w+://).*\.(db|sqlite3?)", self.uri):
            path, query = _path_and_query(self.uri)
            self.database = (folder or Path.cwd()) / Path(path).expanduser()
            self.uri = _sqlite_uri(self.database) + query
        elif self.uri.startswith("file:") or not re.match(r"[\w+-]+://|databricks$", self.uri):
            raise UserError(
                f"MLflow cannot use '{redact(self.uri)}' as a tracking store. Name a server or a "
                "database, "
                "as in tracking.uri=http://localhost:5000 or tracking.uri=sqlite:///mlflow.db"
            )

    @classmethod
    def of(cls, tracking: Tracking) -> Self:
        """Return the store that the tracking settings name."""
        return cls(tracking.uri, tracking.start_folder)

    @property
    def is_server(self) -> bool:
        """Whether the store is anything other than a file on this machine."""
        return self.database is None

    @property
    def ui_command(self) -> str:
        """The shell command that opens MLflow's web interface on this store."""
        overrides = [f"tracking.uri={redact(self.uri)}"] if self._explicit_uri else []
        return command_line(["textsweep", "ui", *overrides])

    def full_name(self, experiment: str) -> str:
        """Return an experiment's name in this store. On Databricks, that is a workspace path."""
        is_relative = self.uri.startswith("databricks") and not experiment.startswith("/")
        return f"/Shared/{experiment}" if is_relative else experiment

    def require(self) -> None:
        """Refuse to read from a local store that is not there: MLflow would make an empty one."""
        if self.database and not self.database.exists():
            raise UserError(
                f"There is no MLflow store at {self.database}. Go to the folder that you trained "
                "in, or name the store with tracking.uri or MLFLOW_TRACKING_URI."
            )
        if self.database:
            follow_move(self.database)

    def client(self) -> "MlflowClient":
        """Return a client. A local store is created if it is new, and updated if it has moved."""
        with self.reporting(), self._creation_lock():
            from mlflow import MlflowClient

            if self.database and self.database.exists():
                follow_move(self.database)
            elif self.database:
                put_in_place(self.database)
            return MlflowClient(self.uri)

    def open(self, experiment: str) -> tuple["MlflowClient", str]:
        """Return a client and the experiment's id, creating the store and experiment if needed."""
        client, experiment = self.client(), self.full_name(experiment)
        with self.reporting(), self._creation_lock():
            from mlflow.exceptions import MlflowException

            existing = client.get_experiment_by_name(experiment)
            if existing is None:
                artifact_location = (
                    (self.database.parent / ARTIFACTS).as_uri() if self.database else None
                )
                # Without this tag the UI opens on its pages for language-model traces.
                tags = {"mlflow.experimentKind": "custom_model_development"}
                try:
                    return client, client.create_experiment(experiment, artifact_location, tags)
                except MlflowException:  # on a server, another command may have just made it
                    if (existing := client.get_experiment_by_name(experiment)) is None:
                        raise
        if existing.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment '{experiment}' was deleted, and its name cannot be reused "
                "until you run `mlflow gc`. Restore the experiment, or set another "
                "tracking.experiment."
            )
        return client, existing.experiment_id

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Report what MLflow or its database driver raises as a UserError, without secrets."""
        try:
            # An interrupted write to SQLite keeps its lock, so the run could not then be closed.
            waiting = uninterrupted() if self.database else announcing_slow_call(self.uri)
            with using_mlflow(), waiting:
                yield
        except UserError:
            raise
        except Exception as error:
            if self.database and is_full_disk(error, self.database.parent):
                raise UserError(
                    f"No space is left on the disk of {self.database.parent}, which holds the "
                    "MLflow store. Free some space, or change tracking.uri."
                ) from None
            is_server = self.uri.startswith(("http", "databricks"))
            raise UserError(failure_message(error, self.uri, is_server=is_server)) from None

    def _creation_lock(self) -> AbstractContextManager[object]:
        # Processes that open a new SQLite store at the same moment crash in its migrations.
        if self.database is None:
            return nullcontext()
        self.database.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(f"{self.database}.lock")


def _restore_password(masked: str) -> str:
    """Return the URI in MLFLOW_TRACKING_URI, which must be the unmasked form of `masked`."""
    full_uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if redact(full_uri) != masked:
        raise UserError(
            f"{masked} lacks its password. Set MLFLOW_TRACKING_URI to the full address, on every "
            "machine that runs a job."
        )
    return full_uri


def _path_and_query(uri: str) -> tuple[str, str]:
    """Split a SQLite URI into the database's path and the query string, with its "?"."""
    if not uri.startswith(_SQLITE):  # a plain path, in which no character is special
        return uri, ""
    address, mark, query = uri.partition("?")
    if "%" not in address:
        return address.removeprefix(_SQLITE), mark + query
    from sqlalchemy import make_url

    return str(make_url(address).database), mark + query


def _sqlite_uri(database: Path) -> str:
    if not {"%", "?"} & set(str(database)):
        return f"{_SQLITE}{database}"
    from sqlalchemy import URL  # whether it reads %41 as "A" depends on its version

    return URL.create("sqlite", database=str(database)).render_as_string()
