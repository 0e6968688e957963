"""The token vectors of a static model, with its tokenizer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from textsweep_plugins.quantised import Quantised


@dataclass(eq=False)
class TokenTable:
    """A tokenizer, and an int8 vector for each of its tokens."""

    tokenizer: str  # as JSON
    vectors: Quantised  # a row for each token

    def save(self, folder: Path) -> None:
        """Write the tokenizer and the vectors to `folder`."""
        (folder / "tokenizer.json").write_text(self.tokenizer, encoding="utf-8")
        self.vectors.save(folder / "tokens.npz")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        tokenizer = (folder / "tokenizer.json").read_text(encoding="utf-8")
        return cls(tokenizer, Quantised.load(folder / "tokens.npz"))
