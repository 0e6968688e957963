"""How one model stands against another."""


class Verdict:
    WINNER, WORSE, BETTER, UNCLEAR = "winner", "worse", "better", "not distinguishable"
    FIRST = "first on dev"  # in place of a winner, where nothing beats the trivial baseline
    OVER = "over the limit"  # of speed or size
    UNSCORED = "not ranked"  # it had too few labels to hold any out
    UNTESTED = "not tested"  # the rows are no valid evidence, or are a single group
    REFERENCE = "reference"  # or where each run is alone in its table, and is tested against this
