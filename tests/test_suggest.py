"""Picking the rows that are most worth labelling."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samples
import textsweep
from samples import HAN, QUICK, examples, write_csv
from textsweep.evaluation.suggesting import pick_varied
from textsweep_plugins.encoder.text_encoder import TextEncoder

pytestmark = pytest.mark.slow

UNSURE = ["soup or goal", "Bread, match and our new day", "tennis salad again"]
SURE = [text for text, _ in examples(seed=1)]


@pytest.mark.parametrize("model", [(), HAN])
def test_unsure_rows_come_first_with_their_own_columns(run, cli, model):
    folder = run(*samples.table(), *model, *QUICK).folder
    pool = [*SURE, *UNSURE, *(text.upper() for text in UNSURE), ""]
    write_csv("pool.csv", enumerate(pool), ("key", "text"))
    status, out, err = cli("suggest", folder, "pool.csv", "-n", 10)
    assert status == 0, err
    picked = pd.read_csv(io.StringIO(out))
    assert list(picked) == ["key", "text", "label", "guess_1", "guess_2", "sampling"]
    assert list(picked["sampling"]) == ["selected"] * 10
    margins = abs(textsweep.load(folder).predict_proba(pool[:-1])[:, 0] - 0.5)
    assert picked["text"][0].lower() == pool[margins.argmin()].lower()
    assert picked["text"].str.lower().is_unique
    assert picked["text"].tolist() == [pool[key] for key in picked["key"]]
    assert textsweep.suggest(folder, pool, 10).index.tolist() == picked["key"].tolist()


def test_a_row_like_one_that_is_picked_gives_way():
    vectors = np.array([[1, 0], [0.999, 0.045], [0, 1]])
    assert pick_varied(np.array([0.9, 0.8, 0.5]), vectors, 3) == [0, 2, 1]


def test_the_pick_depends_neither_on_order_nor_on_batches(run, monkeypatch):
    folder = run(*samples.tagged_table(), *QUICK).folder
    pool = [text for text, _ in samples.tagged_examples(900, seed=1)]
    whole = textsweep.suggest(folder, pool, 20)["text"].tolist()
    monkeypatch.setattr("textsweep.classifier.new_texts._BATCH_ROWS", 100)
    assert textsweep.suggest(folder, pool[::-1], 20)["text"].tolist() == whole


def test_labelled_rows_are_left_out_and_a_short_pool_is_reported(run, cli):
    result = run(*samples.table(), *QUICK)
    samples.write_csv("pool.csv", [*samples.examples(), *samples.examples(each=12, seed=1)])
    status, _, err = cli("suggest", result.folder, "pool.csv", "-o", "out.jsonl")
    assert status == 0
    assert "which are skipped: 80." in err
    assert "The pool has only 24 texts" in err
    assert len(pd.read_json("out.jsonl", lines=True)) == 24
    assert "Ask for one or more" in cli("suggest", result.folder, "topics.csv", "-n", 0)[2]


def test_an_encoder_reads_each_text_of_the_pool_once(monkeypatch):
    read, texts = [], [text for text, _ in samples.noisy(60)]
    encode = TextEncoder._encode
    monkeypatch.setattr(TextEncoder, "_encode", lambda e, new: read.extend(new) or encode(e, new))
    model = textsweep.load(Path(__file__).parent / "saved_models/format5/sentence_layers_ridge")
    read.clear()
    picked = textsweep.suggest(model, texts, 5)
    assert len(read) == len(set(read)) > 5
    assert list(picked["guess_1"]) == list(model.predict(list(picked["text"])))
