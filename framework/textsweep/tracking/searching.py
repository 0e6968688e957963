"""Searches a store to the last page, within the limits that servers set."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

_EXPERIMENTS_PER_SEARCH = 100  # Databricks takes no more


def find_runs(client: Any, query: str, experiments: Sequence[str] | None = None) -> list[Any]:
    """Return all runs that match a query, newest first.

    Args:
        client: An `MlflowClient`.
        query: An MLflow filter string.
        experiments: The ids of the experiments to search. By default, all are searched.
    """
    if experiments is None:
        experiments = [
            experiment.experiment_id for experiment in _all_pages(client.search_experiments)
        ]
    runs: list[Any] = []
    for start in range(0, len(experiments), _EXPERIMENTS_PER_SEARCH):
        batch = experiments[start : start + _EXPERIMENTS_PER_SEARCH]
        runs += _all_pages(partial(client.search_runs, batch, query))
    return sorted(runs, key=lambda run: -(run.info.start_time or 0))


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    """Yield the results on every page of a paginated search."""
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
