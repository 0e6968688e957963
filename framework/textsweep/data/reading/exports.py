"""Reads the exports of labelling tools: where the text is, and which answers count as labels."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from textsweep.data.reading.table import MissingLabel, missing_label

Values = Mapping[str, Any]
Answers = Values | MissingLabel  # the answer to each question, or the reason why a row has none

_UNLABELLED = missing_label("that nobody has labelled")
_DISPUTED = missing_label("whose annotators are evenly split")
_MERGED = missing_label("whose label was merged into the first row with the same text")
_GAP_BY_VERDICT = {
    "reject": missing_label("marked as rejected"),
    "ignore": missing_label("marked as skipped"),
}


class Export(NamedTuple):
    """How to read the records that a labelling tool exported.

    Attributes:
        tool: The tool's name, for messages.
        shown: Returns the fields of a record that its annotators saw.
        answers: Returns a record's answer to each question, or a `MissingLabel` if it has none.
    """

    tool: str
    shown: Callable[[Values], Values]
    answers: Callable[[Values], Answers]


def find_export(sample: Sequence[Values]) -> Export | None:
    """Return how to read these records if Label Studio, Prodigy or Argilla exported them."""
    matches = (recognise(sample) for recognise in (_label_studio, _prodigy, _argilla) if sample)
    return next(filter(None, matches), None)


def _label_studio(sample: Sequence[Values]) -> Export | None:
    """Recognise Label Studio's full JSON. Its minimal JSON and its CSV are plain tables."""
    first = sample[0]
    # "completions" is the key's name in older versions.
    key = "completions" if "completions" in first else "annotations"
    if not (isinstance(first.get("data"), dict) and isinstance(first.get(key), list)):
        return None

    def answers(task: Values) -> Answers:
        annotations = [
            entry for entry in _dicts_in(task.get(key)) if not entry.get("was_cancelled")
        ]
        return _majority_answers(
            map(
                _choices,
                [entry for entry in annotations if entry.get("ground_truth")] or annotations,
            )
        )

    return Export("Label Studio", lambda task: _as_dict(task.get("data")), answers)


def _choices(annotation: Values) -> Values:
    """Return an annotation's answers about the whole text, ignoring those about a span."""
    answers: dict[str, Any] = {}
    for result in _dicts_in(annotation.get("result")):
        value, question = _as_dict(result.get("value")), result.get("from_name") or "label"
        if value.get("start") is not None:
            continue
        if value.get("taxonomy"):
            answers[question] = [" > ".join(path) for path in value["taxonomy"]]
        elif (answer := value.get("choices", value.get("rating"))) is not None:
            answers[question] = answer
    return answers


def _prodigy(sample: Sequence[Values]) -> Export | None:
    """Recognise Prodigy's tasks, each of which was accepted, rejected or ignored."""
    if not all(task.get("answer") in ("accept", "reject", "ignore") for task in sample[:200]):
        return None
    if not any(key in sample[0] for key in ("label", "accept", "_input_hash")):
        return None
    asked_labels = {json.dumps(task.get("label"), default=str) for task in sample}
    accepted_by_text = defaultdict(list)
    for task in sample:
        if task.get("answer") == "accept" and task.get("label") and "accept" not in task:
            accepted_by_text[str(task.get("text"))].append(task)
    # If annotators were asked about each label in turn, a text may be accepted for several.
    is_multilabel = any(
        len({str(task["label"]) for task in text_tasks}) > 1
        for text_tasks in accepted_by_text.values()
    )

    def answers(task: Values) -> Answers:
        text_tasks = accepted_by_text.get(str(task.get("text")), [])
        if is_multilabel and any(task is other for other in text_tasks):
            return (
                {"label": [other["label"] for other in text_tasks]}
                if task is text_tasks[0]
                else _MERGED
            )
        # If only one label was asked about, a rejection means the other class. With several labels,
        # a rejection does not identify any class.
        if task.get("answer") == "reject" and len(asked_labels) == 1 and task.get("label"):
            return {"label": f"not {task['label']}"}
        if task.get("answer") != "accept":
            return _GAP_BY_VERDICT.get(str(task.get("answer")), _UNLABELLED)
        if not isinstance(task.get("accept"), list):
            return {"label": task.get("label")}
        names = {option.get("id"): option.get("text") for option in _dicts_in(task.get("options"))}
        return {"label": [names.get(x) or x if isinstance(x, int) else x for x in task["accept"]]}

    return Export("Prodigy", lambda _: {}, answers)


def _argilla(sample: Sequence[Values]) -> Export | None:
    """Recognise Argilla. Only responses count, never a model's suggestions or predictions."""
    first, names = sample[0], {name: None for record in sample for name in record}
    if isinstance(first.get("fields"), dict) and "responses" in first:
        return Export("Argilla", lambda record: _as_dict(record.get("fields")), _nested_responses)
    if flat_questions := [
        name.removesuffix(".responses") for name in names if name.endswith(".responses")
    ]:
        return Export("Argilla", lambda _: {}, partial(_flat_responses, flat_questions))
    if questions := [
        name for name in names if f"{name}-suggestion" in names
    ]:  # version 1, on the hub
        return Export(
            "Argilla", lambda _: {}, lambda r: _responses({q: r.get(q) for q in questions})
        )
    if {"annotation", "annotation_agent"} <= names.keys():  # version 1, text classification
        return Export("Argilla", lambda record: _as_dict(record.get("inputs")), _annotation)
    return None


def _nested_responses(record: Values) -> Answers:
    """Return the answers of an Argilla record that has a `responses` field."""
    if isinstance(responses := record.get("responses"), dict):
        return _responses(responses)
    # Version 1 lists the responses by user.
    submitted = [response for response in _dicts_in(responses) if _is_submitted(response)]
    by_user = (_as_dict(response.get("values")) for response in submitted)
    return _majority_answers(
        {q: _as_dict(answer).get("value") for q, answer in user_answers.items()}
        for user_answers in by_user
    )


def _flat_responses(questions: Sequence[str], record: Values) -> Answers:
    """Return the answers of an Argilla record that has `<question>.responses` columns."""
    by_question = {}
    for question in questions:
        values = record.get(f"{question}.responses") or []
        statuses = record.get(f"{question}.responses.status") or [None] * len(values)
        by_question[question] = [
            {"value": v, "status": s} for v, s in zip(values, statuses, strict=False)
        ]
    return _responses(by_question)


def _responses(by_question: Values) -> Answers:
    """Return the majority of the submitted responses to each question."""
    answers = {}
    for question, responses in by_question.items():
        values = [
            response.get("value") for response in _dicts_in(responses) if _is_submitted(response)
        ]
        answers[question] = _majority_vote(values) if values else _UNLABELLED
    return answers or _UNLABELLED


def _annotation(record: Values) -> Answers:
    """Return the answer of a text classification record of Argilla version 1."""
    if record.get("status") == "Discarded":
        return _GAP_BY_VERDICT["ignore"]
    return _UNLABELLED if record.get("annotation") is None else {"annotation": record["annotation"]}


def _is_submitted(response: Values) -> bool:
    return response.get("status") in (None, "submitted")


def _majority_answers(by_annotator: Iterable[Values]) -> Answers:
    """Return the most common answer to each question."""
    all_answers, by_question = list(by_annotator), defaultdict(list)
    for answers in all_answers:
        for question, answer in answers.items():
            by_question[question].append(answer)
    return (
        {q: _majority_vote(votes) for q, votes in by_question.items()}
        if all_answers
        else _UNLABELLED
    )


def _majority_vote(answers: Sequence[Any]) -> Any:
    """Return the most common answer, or `_DISPUTED` for a tie. Lists match in any order."""
    keys = [
        str(sorted(map(str, answer)) if isinstance(answer, list) else answer) for answer in answers
    ]
    (key, top_count), *runner_up = Counter(keys).most_common(2)
    return _DISPUTED if runner_up and runner_up[0][1] == top_count else answers[keys.index(key)]


def _as_dict(value: Any) -> Values:
    return value if isinstance(value, dict) else {}


def _dicts_in(value: Any) -> list[Values]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
