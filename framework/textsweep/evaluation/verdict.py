"""The verdicts of a comparison between models."""


class Verdict:
    """The values of the `verdict` column in leaderboards and comparisons."""

    WINNER, WORSE, BETTER, UNCLEAR = "winner", "worse", "better", "not distinguishable"
    FIRST = "first on dev"  # replaces WINNER if no run beats the trivial baseline
    OVER = "over the limit"  # the model is too slow or too large
    UNSCORED = "not ranked"  # the run had too few labels to hold any out
    UNTESTED = "not tested"  # the rows are not valid evidence, or are a single group
    # Replaces WINNER where no two runs share dev rows. The others are tested against this model.
    REFERENCE = "reference"
