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


def parse_inverted_weights(dump: str, outputs: int) -> dict[str, NDArray[np.float64]]:
    """Parse the output of `--invert_hash` into each feature's weight in each of VW's outputs."""
    weights: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(outputs))
    for name, output, weight in (match.groups() for match in _INVERTED.finditer(dump)):
        if "^" in name:  # skips the header and the constant, which have no "^"
            weights[name][int(output or 0)] = float(weight)
    return weights


def readable(name: str) -> str:
    """Return a display name for one of VW's features.

    For example: 'not good' for text^not^good, 'left: very' for left^very, and 'brill…' for a
    prefix.
    """

    def part(feature: str) -> str:
        if affix := _AFFIX.fullmatch(feature):
            return f"{affix[2]}…" if affix[1] == "+" else f"…{affix[2]}"
        namespace, *words = feature.split("^")
        return " ".join(words if namespace == TEXT else [f"{namespace}:", *words])

    return unquote(" × ".join(map(part, name.split("*"))))


def parse_audit(output: str) -> Iterator[list[tuple[str, float]]]:
    """Parse the output of `--audit`.

    Yields:
        For each example and each of VW's outputs, the features' names and their contributions
            (value times weight).
    """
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
    """Split each feature's contribution evenly among its tokens, and return (tokens, outputs).

    Args:
        words: The tokens of one document.
        written: The same tokens in their original case.
        outputs: For each of VW's outputs, the features and contributions from `parse_audit`.
        ngrams: The longest n-gram that the model uses.
        affixes: The lengths of its prefixes (positive) and suffixes (negative).
    """
    sources = _feature_positions([escape(word) for word in words], ngrams, affixes)
    for position, word in enumerate(written[: len(words)]):
        sources[f"{CASED}^{escape(word)}"].append(position)
    terms = np.zeros((len(words), len(outputs)))
    for column, features in enumerate(outputs):
        for name, term in features:
            parts = [sources[part] for part in name.split("*") if part in sources]
            for positions in parts:
                np.add.at(terms[:, column], positions, term / len(parts) / len(positions))
    return terms


def _feature_positions(
    tokens: list[str], ngrams: int, affixes: Sequence[int]
) -> dict[str, list[int]]:
    """Map each text feature, as VW names it, to the token positions of all its occurrences."""
    sources: dict[str, list[int]] = defaultdict(list)
    for position, token in enumerate(tokens):
        for end in range(position + 1, min(position + ngrams, len(tokens)) + 1):
            sources["^".join([TEXT, *tokens[position:end]])] += range(position, end)
        for size in affixes:
            data = token.encode(errors="replace")  # VW counts bytes
            affix = data[:size] if size > 0 else data[size:]
            sources[f"affix^t{size:+}={affix.decode(errors='replace')}"].append(position)
    return sources
