"""How reports name a model: in words, with the overrides that define it below."""

import re

from textsweep.records.leaderboard import LeaderboardEntry
from textsweep.records.result import RunResult, Tag, is_ensemble

_MODEL_OVERRIDE = re.compile(r"[+~]*(candidate|model|embedder|teacher|seed)\b")


def title_of(run: RunResult) -> str:
    """Return a run's model in words. A run of an earlier version has only its name."""
    return run.tags.get(Tag.TITLE) or run.name


def model_overrides(run: RunResult) -> str:
    """Return the overrides that chose a run's model. An ensemble has those of its whole sweep."""
    return "" if is_ensemble(run) else " ".join(filter(_MODEL_OVERRIDE.match, run.overrides))


def full_name(entry: LeaderboardEntry | RunResult) -> str:
    """Return a model's title, followed by the name that sets it apart in its sweep."""
    run = entry if isinstance(entry, RunResult) else entry.runs[0]
    if Tag.TITLE not in run.tags:
        return entry.name
    if is_ensemble(run):
        return title_of(run)
    # A search's candidate has its encoders in brackets, which the title names too.
    name = entry.name.partition(" (")[0] if entry.name.startswith("candidate=") else entry.name
    return f"{title_of(run)} ({name})"
