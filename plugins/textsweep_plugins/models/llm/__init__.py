"""`model=llm`: classifies each text with a prompt to a chat model, and learns nothing."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from textsweep import (
    CallMeter,
    Context,
    Documents,
    Inputs,
    NoAnswer,
    Quote,
    Training,
    UserError,
    default_encoder,
)
from textsweep_plugins.models import LlmOptions
from textsweep_plugins.models.llm.asking import Asker
from textsweep_plugins.models.llm.prompts import Example, Prompt, Task
from textsweep_plugins.models.llm.retrieval import Retriever
from textsweep_plugins.models.llm.server import Server

_DESCRIPTION = "prompt.json"


class PromptedModel:
    """A chat model with its prompt. The server's address and key are never a part of it.

    Attributes:
        max_calls: The limit on the calls of a command.
        stores_texts: Whether the saved model holds training texts, as its examples.
    """

    def __init__(self, options: LlmOptions, task: Task, retriever: Retriever | None) -> None:
        self._options, self._task, self._retriever = options, task, retriever
        self._asker: Asker | None = None
        self.max_calls = options.max_calls
        self.stores_texts = bool(retriever and retriever.examples)

    @classmethod
    def fit(cls, options: LlmOptions, data: Training, context: Context) -> Self:
        """Describe the task, and embed the classes and examples if prompts are to choose some."""
        if not options.name:
            raise UserError("model=llm needs the name of a chat model. Add model.name=NAME")
        tokenizer = data.train.documents.tokenizer
        task = Task(
            {label: data.descriptions.get(label, "") for label in data.labels},
            is_ordered=data.ordered,
            is_multilabel=data.train.targets.ndim == 2,
            pair_columns=tokenizer.columns if tokenizer.is_pair else (),
            instructions=options.instructions,
        )
        if task.is_ordered or task.pair_columns:  # such classes are not similar to their texts
            options = replace(options, shortlist=None)
        examples = _examples_in(data, task) if options.examples else []
        if options.examples and not examples:
            context.note("There are no labelled rows to use, so the prompts hold no examples.")
        has_shortlist = len(task.classes) > (options.shortlist or len(task.classes))
        if has_shortlist:
            context.note(
                f"Each prompt lists the {options.shortlist} of the {len(task.classes):,} classes "
                "that are nearest to its text. To list them all, set model.shortlist=null."
            )
        if not (examples or has_shortlist):
            return cls(options, task, None)
        encoder = options.encoder or default_encoder(data.pool_texts or data.train.documents.texts)
        return cls(options, task, Retriever.fit(encoder, task, examples, context))

    def quote(self, inputs: Inputs, meter: CallMeter) -> Quote:
        """Return the calls that these texts need. Equal texts share a call."""
        asker = self._asker_for(meter)
        prompts = {asker.key_of(p): p for p in self._prompts(inputs.documents) if p}
        unpaid = [prompt for key, prompt in prompts.items() if not asker.cached(key)]
        return Quote(
            f"{self._options.name} at {asker.server.host}",
            len(unpaid),
            sum(prompt.estimated_tokens for prompt in unpaid),
            str(next(iter(unpaid or prompts.values()), "")),
        )

    def answers(self, inputs: Inputs, meter: CallMeter) -> list[str | NoAnswer]:
        """Return the model's reply for each text. A blank text is not sent."""
        asker, prompts = self._asker_for(meter), self._prompts(inputs.documents)
        keys = [asker.key_of(prompt) if prompt else "" for prompt in prompts]
        by_key = {key: prompt for key, prompt in zip(keys, prompts, strict=True) if prompt}
        replies, error = asker.answers(by_key, meter)
        answers = [replies.get(key, NoAnswer("blank text")) for key in keys]
        if error:
            raise error.with_answers(answers)
        return answers

    def too_long(self, documents: Documents) -> Sequence[bool]:
        """Return whether only the start of each text is sent."""
        return self._task.are_too_long(documents)

    def save(self, folder: Path) -> None:
        """Write the options and the task, and the encoder if there is one."""
        options = replace(self._options, encoder=None)  # which may be a path on this machine
        description = {"options": asdict(options), "task": asdict(self._task)}
        (folder / _DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")
        if self._retriever:
            self._retriever.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        description = json.loads((folder / _DESCRIPTION).read_bytes())
        options, task = LlmOptions(**description["options"]), Task(**description["task"])
        return cls(options, task, Retriever.load(folder))

    def _prompts(self, documents: Documents) -> list[Prompt | None]:
        """Return each text's prompt, or None for a blank text."""
        task, options = self._task, self._options
        texts = task.shown_texts(documents)
        choices: Sequence[tuple[list[str], list[Example]]] = [(list(task.classes), [])] * len(texts)
        if self._retriever and texts:
            class_count = options.shortlist or len(task.classes)
            choices = self._retriever.choose(texts, task, class_count, options.examples)
        return [
            task.prompt(text, classes, examples) if text.strip() else None
            for text, (classes, examples) in zip(texts, choices, strict=True)
        ]

    def _asker_for(self, meter: CallMeter) -> Asker:
        server = Server.from_environment()
        if self._asker is None or self._asker.server != server:
            self._asker = Asker(server, self._options, meter)
        return self._asker


def _examples_in(data: Training, task: Task) -> list[Example]:
    """Return the distinct training rows, sorted so that no seed or row order changes a prompt."""
    examples = set()
    for text, target in zip(
        task.shown_texts(data.train.documents), data.train.targets, strict=True
    ):
        columns = np.flatnonzero(target).tolist() if task.is_multilabel else [target]
        if text.strip():
            examples.add((text, tuple(data.labels[column] for column in columns)))
    return [Example(*example) for example in sorted(examples)]
