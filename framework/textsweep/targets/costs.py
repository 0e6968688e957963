"""`costs`: a table of what each mistake costs."""

import math
from collections.abc import Callable, Sequence

from textsweep.data.examples import read_columns
from textsweep.data.numbers import find_decimal_mark, parse_number
from textsweep.data.spelling import identity
from textsweep.system.errors import UserError, listing

Costs = dict[str, dict[str, float]]  # by the true label, and then by the predicted


def read_costs(path: str, labels: Sequence[str], note: Callable[[str], None]) -> Costs:
    rows = list(read_columns(path, [["label"], ["predicted"], ["cost"]], note))
    if not rows:
        raise UserError(f"{path} lists no cost. Give it the columns label, predicted and cost.")
    spelling = {identity(label): label for label in labels} | {label: label for label in labels}
    mark, costs = find_decimal_mark(cells[2] for _, cells in rows), Costs()
    for line, (*names, cell) in rows:
        pair = [spelling.get(name) or spelling.get(identity(name), "") for name in names]
        if not all(pair):
            raise UserError(
                f"{path}, line {line}: '{names[pair.index('')][:40]}' is none of the classes: "
                f"{listing(labels)}."
            )
        cost = parse_number(cell, mark)
        if cost is None or not 0 <= cost < math.inf:
            raise UserError(f"{path}, line {line}: the cost '{cell[:40]}' must be a number from 0.")
        if costs.setdefault(pair[0], {}).setdefault(pair[1], cost) != cost:
            raise UserError(f"{path}, line {line} gives that mistake a second cost. Keep one.")
    return costs
