"""The HAN as users run it, and its attention explainer."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup

import samples
import textsweep
from textsweep import UserError
from textsweep_plugins.han.trainer import Trainer

pytestmark = pytest.mark.slow

SMALL = ("model=han", "model.hidden_size=8", "model.attention_size=8", "model.batch_size=10")


@pytest.fixture
def han(run):
    def train(*overrides, rows=None):
        path = samples.write_csv("topics.csv", rows or samples.examples(classes=3))
        quick = ("model.epochs=4", "model.learning_rate=0.02", "explainer=none", "device=cpu")
        data = ("dataset=table", f"dataset.path={path}")
        embedder = () if "embedder=random" in overrides else samples.glove()
        return run(*data, *embedder, *SMALL, *quick, *overrides)

    return train


def weights_of(result):
    return (result.folder / "model/model/weights.safetensors").read_bytes()


def history(store, result, name):
    return [m.value for m in store.get_metric_history(result.run_id, f"epoch/{name}")]


def test_it_learns_and_scores_a_text_the_same_alone_and_in_any_batch(han):
    result = han("model.max_sentences=2", "model.max_words=5")
    assert result.metrics["test/accuracy"] > 0.85
    assert result.metrics["model/truncated_documents"] == 1  # every sentence has six words
    assert 1 / 6 < result.metrics["model/truncated_words"] < 0.5
    classifier = textsweep.load(result.folder)
    texts = ["", "soup", "...", "Goal today. " * 50, "piano " * 500, "A match. The coach."]
    together = classifier.predict_proba(texts * 400)
    alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
    assert together == pytest.approx(np.tile(alone, (400, 1)), abs=1e-5)
    assert classifier.predict(["violin"]) == ["music"]  # it has a vector, and is not in train


def test_a_file_sorted_by_label_gives_the_model_of_a_shuffled_one(han):
    rows = [(f"{text} word{at}", label) for at, (text, label) in enumerate(samples.examples())]
    options = ("embedder=random", "model.vocabulary_size=30")
    mixed = random.Random(0).sample(rows, len(rows))
    assert weights_of(han(*options, rows=rows)) == weights_of(han(*options, rows=mixed))


def test_training_stops_early_and_keeps_the_best_epoch(han, store):
    draw = random.Random(0)
    noise = [(text, draw.choice("ab")) for text, _ in samples.examples(each=80)]
    options = "model.epochs=40", "model.patience=2", "model.averaging=0"
    for seed in range(8):  # until the last epoch is not also a best one
        result = han(*options, f"seed={seed}", rows=noise)
        accuracy = history(store, result, "dev_accuracy")
        if max(accuracy) > accuracy[-1]:
            break
    assert len(history(store, result, "train_loss")) == len(accuracy) < 40
    assert result.metrics["model/best_epoch"] < len(accuracy)
    assert result.metrics["dev/accuracy"] == max(accuracy) > accuracy[-1]


def test_a_killed_run_resumes_to_the_same_result(han, store, monkeypatch):
    undisturbed = han()
    train_epoch, calls = Trainer.train_epoch, []

    def killed_in_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return train_epoch(*arguments)

    monkeypatch.setattr(Trainer, "train_epoch", killed_in_the_third)
    with pytest.raises(KeyboardInterrupt):
        han()
    han("resume=true", "seed=1", "model.epochs=1")  # another run's checkpoint is not its own
    shutil.rmtree("cache/textsweep/jobs", ignore_errors=True)  # or the first run would be reused
    resumed = han("resume=true")
    assert (len(calls), "Resuming after epoch 2." in resumed.notes) == (3 + 1 + 2, True)
    assert weights_of(resumed) == weights_of(undisturbed)
    assert history(store, resumed, "dev_loss") == history(store, undisturbed, "dev_loss")
    assert not list(Path("cache").rglob("checkpoints/*"))


def test_class_weights_move_its_answer_for_an_ambiguous_text(han):
    rows = [(f"Some today {at}.", "rare" if at % 8 == 0 else "usual") for at in range(160)]
    rare = [
        textsweep.load(
            han(f"imbalance.balanced={balanced}", "model.averaging=0", rows=rows).folder
        ).model.scores(textsweep.Inputs(textsweep.Documents(["Some today 999."]), None))[0]
        @ [1, -1]
        for balanced in (False, True)
    ]
    assert rare[0] < -1 < rare[1]


def test_a_frozen_embedding_keeps_the_given_vectors(han):
    model = textsweep.load(han("model.freeze_embedding=true").folder).model
    vectors = samples.word_vectors()
    given = [vectors[word] for word in sorted(vectors, key=model.reader.ids.__getitem__)]
    assert model.network.frozen.numpy() == pytest.approx(np.array(given))


def test_divergence_names_its_cure(han):
    with pytest.raises(UserError, match=r"Lower model\.learning_rate"):
        han("model.optimizer=sgd", "model.learning_rate=1e38", "model.clip=null")


def test_training_leaves_the_callers_random_numbers_alone(han):
    before = torch.get_rng_state()
    textsweep.load(han("model.epochs=1").folder)
    assert torch.equal(before, torch.get_rng_state())


def test_attention_shades_the_text_as_given_and_finds_the_telling_words(han):
    wrap = "<script>alert(1)</script> Café 😀<br />{} Tom &amp; <b>Jo</b>!"
    # Without this class, the network can learn one topic as the absence of the other's words.
    others = [" ".join(random.Random(at).sample(samples.FILLER, 6)) for at in range(40)]
    rows = [*samples.examples(), *((f"{text.capitalize()}.", "other") for text in others)]
    rows = [(wrap.format(text), label) for text, label in rows]
    result = han(
        *("explainer=attention", "model.epochs=8", "model.max_sentences=4"),
        "dataset.clean_markup=false",  # so that the markup reaches the page
        rows=rows,
    )
    folder = result.folder / "explanations"
    records = list(map(json.loads, (folder / "attention.jsonl").read_text().splitlines()))
    page = BeautifulSoup((folder / "attention.html").read_text(), "html.parser")
    assert not page.find_all(["script", "br"])
    for record, section in zip(records, page.find_all("section"), strict=True):
        words = [record["text"][token["start"] : token["end"]] for token in record["tokens"]]
        assert words[:6] == ["script", "alert", "1", "script", "Café", "😀"]
        assert words == [mark.text for mark in section.find_all("mark")]
        assert "".join(line.text for line in section.find_all("p")) == record["text"]
        for level in ("tokens", "sentences"):
            assert sum(span["score"] for span in record[level]) == pytest.approx(1, abs=1e-5)
    ranked = samples.read_csv(folder / "attention.csv")
    tops = {row["label"]: row["word"] for row in reversed(ranked)}
    assert all(tops[label] in samples.TOPICS[label] for label in ("food", "sport"))


def test_attention_refuses_a_model_without_any(run):
    with pytest.raises(UserError, match="cannot explain the model 'svm'"):
        run("model=svm", "explainer=attention")


def test_a_refit_reports_no_score_on_rows_that_it_trains_on(han):
    result = han("refit=true")
    assert "train_loss" in result.epochs[0]
    assert not [name for epoch in result.epochs for name in epoch if name.startswith("dev_")]


def test_it_stays_off_an_apple_gpu(run, monkeypatch):
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    result = run(*samples.table(), *samples.HAN, *samples.QUICK, "model.epochs=1", "device=auto")
    assert result.tags["device"] == textsweep.load(result.folder).model.network.device.type == "cpu"
