import pytest
from hypothesis import given
from hypothesis import strategies as st

from textsweep.text.tokenizer import Tokenizer, english_stop_words

PIECES = [
    "n't",
    "'s",
    "'",
    "do",
    "N",
    "<br />",
    "<a href=x>",
    "&amp;",
    " ",
    "!",
    "$",
    "_",
    "7",
    "é",
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't STOP, it's good!", ["do", "n't", "stop", "it", "'s", "good", "!"]),
        ("Don’t", ["do", "n't"]),
        ("one<br />two &amp; <b>three</b>", ["one", "two", "three"]),
        ("a < b > c", ["a", "b", "c"]),
        ("cafe\u0301 café", ["café", "café"]),
        ("好吃 😀 €5", ["好", "吃", "😀", "€", "5"]),
        ("", []),
    ],
)
def test_words(text, words):
    assert Tokenizer().words(text) == words


def test_stop_words_stay_unless_asked():
    assert Tokenizer().words("not the best") == ["not", "the", "best"]
    assert Tokenizer(stop_words=english_stop_words()).words("Not the best") == ["best"]


@given(TEXTS, st.booleans())
def test_the_fast_path_finds_the_same_words(text, lowercase):
    tokenizer = Tokenizer(lowercase=lowercase)
    assert tokenizer.words(text) == [token.word for token in tokenizer.tokens(text)]


@given(TEXTS)
def test_offsets_point_into_the_text_as_given(text):
    tokenizer, position = Tokenizer(), 0
    for word, start, end in tokenizer.tokens(text):
        assert position <= start < end
        assert tokenizer.normalise(text[start:end]) == word
        position = end
