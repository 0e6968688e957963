"""Predicts a stream of rows in parallel processes, and returns the output lines in order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, cycle
from typing import NamedTuple

from textsweep.classifier.fallback import WithFallback
from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.reading.table import Row
from textsweep.plugin.registry import registration_replayer
from textsweep.serving.labelling import Lines, Output
from textsweep.system.cores import limiting_threads, thread_count
from textsweep.system.errors import UserError
from textsweep.system.worker import Worker
from textsweep.text.documents import Documents

_NETWORK_PIECE_ROWS = 500  # small, so that progress shows and a killed command loses little
# Workers start only after this long. On a shorter job, starting them costs more than it saves.
_SECONDS_ALONE = 5
_MAX_PROCESSES = 8  # one process reads the file, and cannot feed more
_worker_model: list[Predictor] = []  # in a worker process, the model once it is loaded


class Piece(NamedTuple):
    """The rows that are predicted and written in one step, with their documents."""

    rows: list[Row]
    documents: Documents


def pieces_of(batches: Iterable[Batch], predictor: Predictor) -> Iterator[Piece]:
    """Yield each batch as one piece or, for a large network, as several smaller pieces."""
    for batch in batches:
        if not predictor.scorer.costly:
            yield Piece(batch.rows, batch.documents)
            continue
        for start in range(0, len(batch.rows), _NETWORK_PIECE_ROWS):
            rows = batch.rows[start : start + _NETWORK_PIECE_ROWS]
            yield Piece(rows, batch.documents.take(range(start, start + len(rows))))


def predict_pieces(
    pieces: Iterator[Piece], output: Output, predictor: Predictor, reopen: Callable[[], Predictor]
) -> Iterator[tuple[Piece, Lines]]:
    """Yield each piece with its output lines, in order.

    After a few seconds, the remaining pieces go to worker processes, because most models mainly run
    Python code. A large network stays in this process, since it has threads of its own. So do a
    fallback and a paid model, whose calls are counted here.

    Args:
        pieces: The rows to predict.
        output: The format of the lines.
        predictor: The model.
        reopen: Loads the same model in a worker process. It must be picklable.
    """
    started, processes = time.monotonic(), min(thread_count(), _MAX_PROCESSES)
    stays_here = (
        predictor.scorer.costly or predictor.scorer.is_paid or isinstance(predictor, WithFallback)
    )
    for piece in pieces:
        if processes > 1 and not stays_here and time.monotonic() > started + _SECONDS_ALONE:
            work = partial(_predict_in_worker, reopen, predictor.digest, output)
            yield from _predict_in_parallel(chain([piece], pieces), work, processes)
        else:
            yield piece, output.lines(predictor, *piece)


def _predict_in_parallel(
    pieces: Iterator[Piece], work: Callable[[Piece], Lines], worker_count: int
) -> Iterator[tuple[Piece, Lines]]:
    """Hand the pieces to the workers in turn, and yield the results in the input's order."""
    workers = [
        (Worker([registration_replayer()]), ThreadPoolExecutor(1)) for _ in range(worker_count)
    ]
    pending = deque[tuple[Piece, Future[Lines]]]()
    try:
        with limiting_threads(1):
            for worker, _ in workers:
                worker.start()
        for piece, (worker, thread) in zip(pieces, cycle(workers)):
            pending.append((piece, thread.submit(worker.call, partial(work, piece))))
            if len(pending) > 2 * worker_count:
                oldest, lines = pending.popleft()
                yield oldest, lines.result()
        yield from ((piece, lines.result()) for piece, lines in pending)
    finally:
        for worker, thread in workers:
            thread.shutdown(cancel_futures=True)
            worker.stop()


def _predict_in_worker(
    reopen: Callable[[], Predictor], digest: str, output: Output, piece: Piece
) -> Lines:
    """Return a piece's lines in a worker process, which loads the model on first use."""
    if not any(predictor.digest == digest for predictor in _worker_model):
        _worker_model[:] = [reopen()]
    if _worker_model[0].digest != digest:
        raise UserError(
            "The model was replaced while the command was predicting. Run the command again."
        )
    return output.lines(_worker_model[0], *piece)
