"""HTML and mail are reduced to their text, in training and in prediction alike."""

from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samples
import textsweep
from samples import QUICK, read_csv, write_csv
from textsweep import read_corpus
from textsweep.classifier.classifier import Classifier, predictor_of
from textsweep.text.cleaning import clean_text

PAGE = (
    "<!DOCTYPE html><html><head><style>.goal {{ color: red }}</style><script>if (a<b) tennis()"
    '</script></head><body><!-- coach --><div class="league">{}</div></body></html>'
)


def mail(body, subject="", **content):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", subject
    message.set_content(body, **content)
    return message


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (PAGE.format("Caf&eacute; <b>go</b>od"), "Café good"),
        ("One<br />two<BR>three", "One\n\ntwo\n\nthree"),
        ("<table><tr><td>a</td><td>b</td></tr></table>", "a b"),
        ("<p>a < b, x<y <3 <sigh> <a bit stale></p>", "a < b, x<y <3 <sigh> <a bit stale>"),
        ("<p>salt&nothing &amp; <ann@example.org></p>", "salt&nothing & <ann@example.org>"),
        ("<p><![if !mso]>Hi<o:p></o:p><![endif]> <![odd <!-- x</p>", "Hi <![odd <!-- x"),
        ("&lt;b&gt;Tea&lt;/b&gt;", "Tea"),
        ("Tea by<a href='x'>Ann</a>", "Tea by Ann"),
        ("it&#39;s &lt;3", "it's <3"),
    ],
)
def test_html_becomes_its_visible_text(source, text):
    assert clean_text(source) == text


@pytest.mark.parametrize(
    "text",
    [
        *("a < b and c > d", "I <3 it  :>", "if a<b and c>d", "List<String> x", "AT&T ?a=1&copy=2"),
        *("How do I centre a <div>?", "Write to <ann@example.org>", "<unk> was here\n\n"),
        *("From: Leeds\nTo: York\n\nA late train", "Subject: tea\n\nYou are=20 right", "Note: x\n"),
    ],
)
def test_plain_text_stays_as_it_is(text):
    assert clean_text(text) == text


@given(st.lists(st.sampled_from([*"<>&;![]-/=\"' a\n", "<p>", "</p>", "<!--", "<![", "<style>"])))
def test_broken_html_is_no_error(pieces):
    assert clean_text("<p>start</p>" + "".join(pieces)).startswith("start")


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-2"])
def test_mail_is_decoded(context, encoding, charset):
    body = "Zażółć " * 20 + "gęślą"
    Path("mails/a").mkdir(parents=True)
    Path("mails/a/1.eml").write_bytes(mail(body, "Cześć", cte=encoding, charset=charset).as_bytes())
    assert read_corpus("mails", context).train.texts == [f"Cześć\n\n{body}"]


def test_a_mail_gives_one_alternative_and_no_attachment():
    message = mail(" ", "Tea")
    message.add_alternative(PAGE.format("Stale"), subtype="html", cte="base64")
    message.add_attachment("tennis", filename="notes.txt")
    message.add_attachment(mail("Order 7", "Earlier", cte="base64"))
    assert clean_text(message.as_string()) == "Tea\n\nStale\n\nEarlier\n\nOrder 7"
    message = mail("Plain", "Tea")
    message.add_alternative("<p>Rich</p>", subtype="html")
    assert clean_text(message.as_string().replace("\n", "\r\n")) == "Tea\n\nPlain"


def test_each_text_column_and_the_pool_are_cleaned_unless_the_user_says_no(context):
    raw = mail("Stale", cte="base64").as_string()
    path = write_csv("a.csv", [(raw, "<b>Tea</b>", "x")], ("mail", "title", "label"))
    options = {"text_column": ["mail", "title"], "pool_path": path}
    corpus = read_corpus(path, context, **options)
    assert corpus.train.texts == corpus.pool == ["Stale\n\nTea"]
    assert "<b>" in read_corpus(path, context, **options, clean_markup=False).train.texts[0]


def test_a_model_cleans_new_texts_and_an_older_one_does_not(run, cli):
    folder = run(*samples.table(), *QUICK).folder
    model, texts = textsweep.load(folder), ["soup", PAGE.format("soup")]
    texts.append(mail("soup", cte="base64").as_string())
    probabilities = model.predict_proba(texts)
    assert np.allclose(probabilities, probabilities[0])
    assert [explained.text for explained in model.explain(texts)] == ["soup"] * 3

    cli("predict", folder, write_csv("new.csv", zip(texts), ["text"]), "-o", "out.csv")
    assert [(r["text"], r["predicted"]) for r in read_csv("out.csv")] == [
        (t, "food") for t in texts
    ]

    predictor = predictor_of(model)
    older = replace(predictor, source=replace(predictor.source, cleans_markup=None))
    assert Classifier(older).predict(texts[:2]) == ["food", "sport"]
