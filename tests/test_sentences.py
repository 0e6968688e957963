from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textsweep import Documents
from textsweep.text.sentences import sentence_spans


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Lee paid $3.50 for 12 oz. of tea.| It was stale.",
        "so good!|Really good.|Buy it?|Yes",
        "First line|<br />second line|\n\nthird\nwrapped line",
        'See <a href="http://x.com/a. B">this</a> at amazon.com today.',
        "好吃。|不贵！|再买",
    ],
)
def test_sentences_end_where_a_reader_ends_them(marked):
    text = marked.replace("|", "")
    sentences = [text[start:end].strip() for start, end in sentence_spans(text)]
    assert sentences == [part.replace("<br />", "").strip() for part in marked.split("|")]


pieces = [
    "Good",
    "bad",
    "don't",
    "é",
    "😀",
    "好。",
    "<br />",
    '<a x="A. B">',
    "&amp;",
    "Mr.",
    "3.5",
]


@given(st.lists(st.sampled_from([*pieces, *".!?\"' \n\xa0"]), max_size=25).map("".join))
def test_sentences_hold_every_word_at_its_place_in_the_text(text):
    documents = Documents([text])
    located = [sentence.tokens for sentence in documents.sentence_tokens(0)]
    assert [[token.word for token in tokens] for tokens in located] == documents.sentences[0]
    assert list(chain.from_iterable(located)) == documents.tokenizer.tokens(text)
