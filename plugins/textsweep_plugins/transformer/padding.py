"""Groups texts of different lengths into padded batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from textsweep_plugins.encoder.tokenizer import Ids


def padded(texts: Sequence[Ids], pad_id: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the ids and their mask, both (texts, tokens)."""
    lengths = torch.tensor([len(ids) for ids in texts])
    width = int(lengths.max())
    ids = torch.tensor([ids + [pad_id] * (width - len(ids)) for ids in texts])
    return ids, (torch.arange(width) < lengths[:, None]).long()


def pieces(
    rows: NDArray[np.intp], lengths: NDArray[np.intp], most_tokens: int
) -> Iterator[NDArray[np.intp]]:
    """Yield the rows, sorted by length, in groups of at most `most_tokens` when padded.

    A row that is longer than that forms a group of its own.
    """
    rows, start = rows[np.argsort(lengths[rows], kind="stable")], 0
    for position, row in enumerate(rows):
        if position > start and (position - start + 1) * lengths[row] > most_tokens:
            yield rows[start:position]
            start = position
    if len(rows):
        yield rows[start:]
