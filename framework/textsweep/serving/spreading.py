"""Labels a stream of rows on every core, and gives the lines back in order."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, cycle
from typing import NamedTuple

from textsweep.classifier.new_texts import Batch
from textsweep.classifier.predictor import Predictor
from textsweep.data.reading.table import Row
from textsweep.plugin.registry import registered
from textsweep.serving.labelling import Lines, Output
from textsweep.system.cores import on_cores, thread_count
from textsweep.system.errors import UserError
from textsweep.system.worker import Worker
from textsweep.text.documents import Documents

_ROWS_FOR_A_NETWORK = 500  # at a time, so that progress shows and a kill loses little
_SECONDS_ALONE = 5  # a shorter file loses more by starting other processes than it gains
_MOST_PROCESSES = 8  # one process reads the file, and cannot feed more
_opened: list[Predictor] = []  # in a worker


class Piece(NamedTuple):
    rows: list[Row]
    documents: Documents


def pieces_of(batches: Iterable[Batch], predictor: Predictor) -> Iterator[Piece]:
    for batch in batches:
        if not predictor.scorer.costly:
            yield Piece(batch.rows, batch.documents)
            continue
        for start in range(0, len(batch.rows), _ROWS_FOR_A_NETWORK):
            rows = batch.rows[start : start + _ROWS_FOR_A_NETWORK]
            yield Piece(rows, batch.documents.take(range(start, start + len(rows))))


def labelled(
    pieces: Iterator[Piece], output: Output, predictor: Predictor, reopen: Callable[[], Predictor]
) -> Iterator[tuple[Piece, Lines]]:
    """A network has threads of its own. Other models mostly run Python, and so need processes."""
    started, processes = time.monotonic(), min(thread_count(), _MOST_PROCESSES)
    for piece in pieces:
        if (
            processes > 1
            and not predictor.scorer.costly
            and time.monotonic() > started + _SECONDS_ALONE
        ):
            work = partial(_lines, reopen, predictor.digest, output)
            yield from _in_workers(chain([piece], pieces), work, processes)
        else:
            yield piece, output.lines(predictor, *piece)


def _in_workers(
    pieces: Iterator[Piece], work: Callable[[Piece], Lines], count: int
) -> Iterator[tuple[Piece, Lines]]:
    workers = [(Worker([registered()]), ThreadPoolExecutor(1)) for _ in range(count)]
    waiting = deque[tuple[Piece, Future[Lines]]]()
    try:
        with on_cores(1):
            for worker, _ in workers:
                worker.start()
        for piece, (worker, thread) in zip(pieces, cycle(workers)):
            waiting.append((piece, thread.submit(worker.call, partial(work, piece))))
            if len(waiting) > 2 * count:
                oldest, lines = waiting.popleft()
                yield oldest, lines.result()
        yield from ((piece, lines.result()) for piece, lines in waiting)
    finally:
        for worker, thread in workers:
            thread.shutdown(cancel_futures=True)
            worker.stop()


def _lines(reopen: Callable[[], Predictor], digest: str, output: Output, piece: Piece) -> Lines:
    if not any(predictor.digest == digest for predictor in _opened):
        _opened[:] = [reopen()]
    if _opened[0].digest != digest:
        raise UserError("The model was replaced while it was predicting. Start again.")
    return output.lines(_opened[0], *piece)
