"""A vector for each token, with the tokenizer that finds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from textsweep_plugins.quantised import Quantised


@dataclass(eq=False)
class TokenTable:
    tokenizer: str  # as JSON
    vectors: Quantised  # a row for each token

    def save(self, folder: Path) -> None:
        (folder / "tokenizer.json").write_text(self.tokenizer, encoding="utf-8")
        self.vectors.save(folder / "tokens.npz")

    @classmethod
    def load(cls, folder: Path) -> Self:
        tokenizer = (folder / "tokenizer.json").read_text(encoding="utf-8")
        return cls(tokenizer, Quantised.load(folder / "tokens.npz"))
