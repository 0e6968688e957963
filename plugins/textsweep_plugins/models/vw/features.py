"""Reads the names that VW gives features, and finds the tokens behind them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from textsweep_plugins.models.vw.examples import CASED, TEXT, escape

_AFFIX = re.compile(r"affix\^t([+-])\d=(.*)", re.DOTALL)
_INVERTED = re.compile(r"^(.+?)(?:\[(\d+)\])?:\d+:(\S+)$", re.MULTILINE)


def inverted_weights(dump: str, outputs: int) -> dict[str, NDArray[np.float64]]:
    """From `--invert_hash`: each named feature's weight in each of VW's outputs."""
    weights: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(outputs))
    for name, output, weight in (match.groups() for match in _INVERTED.finditer(dump)):
        if "^" in name:  # which neither the header nor the constant has
            weights[name][int(output or 0)] = float(weight)
    return weights


def readable(name: str) -> str:
    """'not good' for text^not^good, 'left: very' for left^very, 'brill…' for that prefix."""

    def part(feature: str) -> str:
        if affix := _AFFIX.fullmatch(feature):
            return f"{affix[2]}…" if affix[1] == "+" else f"…{affix[2]}"
        namespace, *words = feature.split("^")
        return " ".join(words if namespace == TEXT else [f"{namespace}:", *words])

    return unquote(" × ".join(map(part, name.split("*"))))


def audited(output: str) -> Iterator[list[tuple[str, float]]]:
    """From `--audit`: for each example and each of VW's outputs, the features and their terms."""
    for line in output.split("\n")[1::2]:
        entries = (entry.rsplit(":", 3) for entry in line.split("\t") if entry)
        yield [(name, float(x) * float(w.partition("@")[0])) for name, _, x, w in entries]


def token_terms(
    words: Sequence[str],
    written: Sequence[str],
    outputs: Sequence[Sequence[tuple[str, float]]],
    ngrams: int,
    affixes: Sequence[int],
) -> NDArray[np.float64]:
    """(tokens, outputs). A feature's term is shared evenly among the tokens that make it."""
    makers = _makers([escape(word) for word in words], ngrams, affixes)
    for at, word in enumerate(written[: len(words)]):
        makers[f"{CASED}^{escape(word)}"].append(at)
    terms = np.zeros((len(words), len(outputs)))
    for column, features in enumerate(outputs):
        for name, term in features:
            parts = [makers[part] for part in name.split("*") if part in makers]
            for positions in parts:
                np.add.at(terms[:, column], positions, term / len(parts) / len(positions))
    return terms


def _makers(tokens: list[str], ngrams: int, affixes: Sequence[int]) -> dict[str, list[int]]:
    """For each feature of the text, as VW names it, the tokens of all its occurrences."""
    makers: dict[str, list[int]] = defaultdict(list)
    for at, token in enumerate(tokens):
        for end in range(at + 1, min(at + ngrams, len(tokens)) + 1):
            makers["^".join([TEXT, *tokens[at:end]])] += range(at, end)
        for size in affixes:
            data = token.encode(errors="replace")  # VW counts bytes
            piece = data[:size] if size > 0 else data[size:]
            makers[f"affix^t{size:+}={piece.decode(errors='replace')}"].append(at)
    return makers
