import csv
import gzip
import io
import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopback import serving
from textsweep import UserError
from textsweep_plugins.datasets import AmazonOptions, amazon
from textsweep_plugins.datasets.amazon.cleaning import clean

OPTIONS = AmazonOptions("", "reviews", None, None, [1, 5], True, None, None, False, 0, None, "")
REVIEWS = [(1 + at % 5, f'Café {at}: it\'s "fine", really') for at in range(100)]
REVIEWS += [(5, f"Lovely {at}") for at in range(20)]


def blocks(reviews, extra=""):
    return "".join(
        f"product/productId: B1\n{extra}review/userId: U7\nreview/profileName: Ann\nof Leeds\n"
        f"review/score: {stars}.0\nreview/summary: Hm\nreview/text: {text}\n\n"
        for stars, text in reviews
    )


def kaggle(reviews):
    file = io.StringIO()
    csv.writer(file).writerows([("ProfileName", "Score", "Text"), *(("Ann", *r) for r in reviews)])
    return file.getvalue()


def json_lines(reviews, score="overall", text="reviewText"):
    return "".join(json.dumps({score: float(s), text: t, "user": "U7"}) + "\n" for s, t in reviews)


@pytest.fixture
def load(context):
    def call(content, **options):
        Path("reviews").write_bytes(content.encode() if isinstance(content, str) else content)
        return amazon.load(replace(OPTIONS, **options), context)

    return call


FORMS = {
    "nine lines, Latin-1": gzip.compress(blocks(REVIEWS).encode("latin-1")),
    "eleven lines": blocks(REVIEWS, "product/title: Tea: green\nproduct/price: unknown\n"),
    "Windows line ends": blocks(REVIEWS).replace("\n", "\r\n"),
    "Kaggle": kaggle(REVIEWS).encode("utf-8-sig"),
    "Kaggle in UTF-16": kaggle(REVIEWS).encode("utf-16"),
    "2018": json_lines(REVIEWS),
    "2023, in another order": json_lines(REVIEWS[::-1], "rating", "text"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_texts_and_nothing_of_their_authors(load, form):
    train = load(FORMS[form], balanced=False).train
    names = {1: "negative", 5: "positive"}
    expected = [(text, names[stars]) for stars, text in REVIEWS if stars in names]
    assert sorted(zip(train.texts, train.labels, strict=True)) == sorted(expected)
    assert load(FORMS[form], train_size=12) == load(FORMS["2018"], train_size=12)


@given(st.lists(st.text(st.sampled_from('ab ,;"\n\té😀{:'), min_size=1), min_size=1, max_size=4))
def test_a_text_survives_csv_and_json_alike(load, texts):
    reviews = [(stars, f"{stars}{at}{t}") for at, t in enumerate(texts) for stars in (1, 5)]
    for content in (kaggle(reviews), json_lines(reviews)):
        loaded_texts = load(content).train.texts
        assert sorted(map(str.split, loaded_texts)) == sorted(text.split() for _, text in reviews)


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Good.<br /><BR>Cheap  too", "Good.\n\nCheap too"),
        ('<a href="http://x/y">Tea</a> &amp;amp; caf&eacute; &#34;ok&#34;', 'Tea & café "ok"'),
        ("Try [[ASIN:B00X1 Green Tea, 2 oz]] now", "Try Green Tea, 2 oz now"),
        ("<3 it, 1 < 2 > 0, <a bit stale>, salt&nothing &notes;", None),
    ],
)
def test_markup_goes_and_what_only_looks_like_it_stays(raw, cleaned):
    assert clean(raw) == (cleaned or raw)


def test_repeats_and_unusable_records_are_counted(load, context):
    extra = [(5, "LOVELY  3"), (5, "Lovely 4<br />"), (1, "Odd"), (5, "Odd"), (5, ""), (7, "Wow")]
    assert len(load(blocks(REVIEWS + extra), balanced=False).train) == 60
    notes = " ".join(context.notes)
    for count in ("126 stray", "60 with other", "1 without a text", "1 without a score", "ing: 4"):
        assert count in notes


@pytest.mark.parametrize(
    ("stars", "expected"),
    [
        ([1, 2, 3, 4, 5], dict.fromkeys("12345", 20)),
        ([[4, 5], [1, 2]], {"negative": 40, "positive": 40}),
        ([1, 3, 5], {"negative": 20, "neutral": 20, "positive": 20}),
    ],
)
def test_stars_make_the_classes(load, stars, expected):
    assert Counter(load(kaggle(REVIEWS), stars=stars).train.labels) == expected


def test_splits_are_balanced_and_apart_and_test_does_not_depend_on_the_size_of_train(load):
    small, large = (load(kaggle(REVIEWS), train_size=size, test_size=10) for size in (10, 30))
    assert small.test == large.test
    assert not set(large.train.texts) & set(large.test.texts)
    assert Counter(large.train.labels) == {"negative": 15, "positive": 15}
    assert Counter(large.test.labels) == {"negative": 5, "positive": 5}


def test_a_review_in_the_test_file_is_not_trained_on(load):
    Path("test.csv").write_text(kaggle(random.Random(0).sample(REVIEWS, 30)))
    corpus = load(kaggle(REVIEWS), test_path="test.csv", balanced=False)
    assert len(corpus.train) + len(corpus.test) == len({*corpus.train.texts, *corpus.test.texts})
    assert len(corpus.train) + len(corpus.test) == 60


def test_asked_for_too_many_it_says_how_many_there_are(load):
    sizes = {"train_size": 300, "test_size": 100}
    with pytest.raises(UserError, match=r"40 distinct reviews when balanced \(20 negative, 40 pos"):
        load(kaggle(REVIEWS), **sizes)
    corpus = load(kaggle(REVIEWS), **sizes, allow_fewer=True)
    assert (len(corpus.train), len(corpus.test)) == (30, 10)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("text,label\nGood,yes\n", {}, "dataset=table"),
        (json_lines(REVIEWS[:2]) + '{"overall": 5', {}, "line 3"),
        ('Score,Text\n5,ok\n1,"open\n5,more\n', {}, "line 3"),
        ("Score,Text\n5,ok\n1,one, two\n", {}, "line 3 has 3 values"),
        (gzip.compress(blocks(REVIEWS).encode())[:-30], {}, "cut short"),
        ("Score,Text\n5,ok\n", {}, "0 negative"),
        ("", {"stars": [1, [1, 2]]}, "no star in two classes"),
    ],
    ids=range(7),
)
def test_bad_input_is_refused_with_its_cause(load, content, options, cause):
    with pytest.raises(UserError, match=cause):
        load(content, **options)


def test_the_recipe_downloads_its_category_once(run):
    asked = []

    def answer(path):
        asked.append(path)
        return 200, {}, gzip.compress(blocks(REVIEWS).encode())

    with serving(answer) as address:
        recipe = ("experiment=amazon_han", f"dataset.mirror={address}", "explainer=none")
        results = [run(*recipe, other) for other in ("model.epochs=1", "model=svm")]
    assert asked == ["/Gourmet_Foods.txt.gz"]
    assert [result.metrics["data/test_rows"] for result in results] == [20, 20]


@pytest.mark.parametrize(
    ("name", "count"),
    [("finefoods_1000.txt", 1000), ("mcauley2013_1000.txt", 1000), ("grocery2018_500.json", 500)],
)
def test_the_real_releases_load_without_markup(data, context, name, count):
    options = replace(OPTIONS, path=f"{data}/amazon/{name}.gz", stars=[[1, 2, 3], [4, 5]])
    texts = " ".join(amazon.load(replace(options, balanced=False), context).train.texts)
    assert f"has {count:,} reviews" in context.notes[0]
    assert not [mark for mark in ("<br", "&quot;", "&amp;", "href=", "review/") if mark in texts]
