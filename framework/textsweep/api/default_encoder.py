"""`textsweep.default_encoder`, for plugins that need a sentence encoder of their own."""

from collections.abc import Sequence


def default_encoder(texts: Sequence[str]) -> str:
    """Return the fastest built-in sentence encoder that knows the language of some texts.

    Args:
        texts: The texts. If there are none, the encoder is a multilingual one.

    Returns:
        The encoder's name on the Hugging Face Hub.

    Example:
        >>> default_encoder(["My card was charged twice.", "Where is the parcel that I ordered?"])
        'sentence-transformers/all-MiniLM-L6-v2'
    """
    from textsweep.api.embedding import encoders_for  # which needs the packages for training

    return encoders_for(texts)[0]
