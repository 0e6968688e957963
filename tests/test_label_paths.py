"""Labels that are paths, such as `Billing > Refund`: scores and answers for each level."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score

import textsweep
from samples import QUICK, examples, write_csv
from textsweep.classifier.classifier import predictor_of
from textsweep.classifier.model_files import MANIFEST
from textsweep.data.corpus import Split
from textsweep.serving.answers import Answerer
from textsweep.targets.kinds import make_target
from textsweep.targets.label_paths import LabelPaths, find_coarse_levels
from textsweep.targets.levels import confident_labels, with_level_thresholds
from textsweep.targets.precision_guarantees import NEVER, threshold_for_precision
from textsweep.targets.predictions import Predictions

STORED = Path(__file__).parent / "saved_models/format5/paths_abstaining"


def path_table(rows_per_class, seed=0):
    """Half of the texts have a word that tells their fine class. Music has no fine classes."""
    draw, rows = random.Random(seed), []
    for text, topic in examples(3, rows_per_class, seed=seed):
        kind, separator = draw.choice(["old", "new"]), draw.choice([" > ", " > ", ">"])
        cue = f" {kind} {kind}" * (draw.random() < 0.5)
        rows.append((text, topic) if topic == "music" else (text + cue, topic + separator + kind))
    return pd.DataFrame(rows, columns=["text", "label"])


def top_of(paths):
    return [path.split(">")[0].strip() for path in paths]


def is_right(answer, truth):
    return f"{truth} > ".startswith(f"{answer} > ")


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        ("Billing > Refund|billing>Invoice|Shipping > Late", [1]),
        ("Billing|Billing > Refund|Spam|>50K", [1]),
        ("A › x › 1|A › x › 2|A › y|B › x", [1, 2]),
        ("All > A > x|All > A > y|All > B", [2]),
        ("Tops > Tops|Tops > Other|Shoes > Other|Shoes > 4 inch|Other", [1]),
        ("Billing > Refund|Shipping > Late", None),
        ("<=50K|>50K", None),
        (">1|>2|> 3|none", None),
        ("a > b|a < b|a = b|a > c", None),
        ("a > b|a > c|b > c", None),
        ("a > b|b > a|a > c|tie", None),
        ("age > 30|age > 50|income > $50", None),
        ("a >= b|a >= c|b >= d", None),
        ("en->de|en->fr|fr->es", None),
        (">|>>|x >", None),
    ],
)
def test_paths_are_told_from_comparisons(labels, levels):
    assert find_coarse_levels(labels.split("|")) == levels


def test_a_coarse_class_has_one_spelling_and_a_short_path_stays_whole():
    paths = LabelPaths(["billing>Late", "Billing > Refund > Card", "Spam"], [1, 2])
    assert [paths.ancestor(label, 1) for label in ("billing>Late", "BILLING > New", "X > y")] == [
        *("Billing", "Billing", "X")
    ]
    assert paths.ancestor("Billing > Refund > Card", 2) == "Billing > Refund"
    assert paths.ancestor("Spam", 2) == "Spam"


def test_the_precision_of_all_the_answers_holds_nineteen_times_in_twenty():
    draw, precision = np.random.default_rng(0), 0.9
    labels = [f"{a} > {b} > {c}" for a in "ab" for b in "xy" for c in "pq"]
    target = make_target("one label", labels, coarse_levels=[1, 2])

    def sample(rows):  # each row's label is drawn from its probabilities
        splits = [
            draw.dirichlet([0.3] * 2, (rows, 2**depth)).reshape(rows, -1) for depth in range(3)
        ]
        outputs = splits[0].repeat(4, axis=1) * splits[1].repeat(2, axis=1) * splits[2]
        truth = (outputs.cumsum(axis=1)[:, :-1] < draw.random((rows, 1))).sum(axis=1)
        return outputs, [labels[column] for column in truth]

    (new_outputs, new_truth), precisions, gains = sample(10_000), [], []
    new_answers = target.rule.decide(new_outputs)
    for _ in range(60):
        outputs, truth = sample(400)
        units, rows, answers = np.arange(400), Split([""] * 400, truth), target.rule.decide(outputs)
        flat = Predictions(target, answers, outputs, rows)
        least = threshold_for_precision(flat.confidence, flat.right, units, precision) or NEVER
        held_out = Predictions(
            target, answers, outputs, rows, known_units=units, least_confidence=least
        )
        thresholds = with_level_thresholds(held_out, precision).level_thresholds
        new = Predictions(
            target, new_answers, new_outputs, least_confidence=least, level_thresholds=thresholds
        )
        pairs = zip(confident_labels(new), new_truth, strict=True)
        hits = [is_right(answer, true) for answer, true in pairs if answer]
        precisions.append(np.mean(hits))
        gains.append(len(hits) / len(new) - new.answered.mean())
    assert np.mean(np.array(precisions) >= precision) >= 0.95
    assert np.mean(gains) > 0.3


@pytest.mark.slow
def test_a_model_that_is_unsure_of_the_fine_class_answers_the_coarse_one_everywhere(run, cli):
    path_table(300).to_csv("paths.csv", index=False)
    options = "dataset.path=paths.csv", "abstain.precision=0.9", "split.dev=0.3"
    result = run("dataset=table", *options, *QUICK)
    assert any("The labels are paths: the 5 classes belong to 3" in note for note in result.notes)
    assert "Scores for each level" in (result.folder / "report.html").read_text()
    tested = pd.read_csv(result.folder / "predictions.csv", keep_default_na=False)
    truth, tops = top_of(tested["label"]), top_of(tested["predicted"])
    assert tested["predicted_level1"].tolist() == tops
    assert result.metrics["test/level1_accuracy"] == pytest.approx(accuracy_score(truth, tops))
    assert result.metrics["test/level1_f1_macro"] == pytest.approx(
        f1_score(truth, tops, average="macro")
    )
    answered = tested[tested["confident_label"] != ""]
    assert len(answered) > (~tested["abstained"]).sum()
    assert all(map(is_right, answered["confident_label"], answered["predicted"]))
    precision = np.mean(list(map(is_right, answered["confident_label"], answered["label"])))
    assert result.metrics["test/any_level_accuracy"] == pytest.approx(precision)

    expected, model = tested["confident_label"].tolist(), result.folder / "model"
    tested[["text", "label"]].replace(" > ", " >", regex=True).to_csv("new.csv", index=False)
    textsweep.export(model, "exported")
    assert cli("predict", "exported", "new.csv", "--top", "1", "-o", "out.csv")[0] == 0
    assert pd.read_csv("out.csv", keep_default_na=False)["confident_label"].tolist() == expected
    evaluated = textsweep.evaluate(model, "new.csv").metrics
    assert evaluated["test/any_level_accuracy"] == evaluated["saved/any_level_accuracy"]
    classifier = textsweep.load(model)
    predictor = predictor_of(classifier)
    served = Answerer(predictor).answers(predictor.bare_documents(list(tested["text"])), None)
    assert [answer["confident_label"] for answer in served] == expected
    for (coarse, fine), label in zip(
        classifier.answer_levels(tested["text"]), expected, strict=True
    ):
        assert coarse.confidence >= fine.confidence
        assert label == ("" if coarse.abstained else (coarse if fine.abstained else fine).predicted)
    assert classifier.answer_levels([]) == []


def test_a_stored_model_keeps_its_coarse_threshold():
    ((coarse, fine),) = textsweep.load(STORED).answer_levels(["soup bread soup bread"])
    assert (coarse.predicted, coarse.abstained, fine.abstained) == ("food", False, True)


def test_a_model_that_was_saved_with_flat_labels_gets_no_new_columns(cli):
    manifest_file = shutil.copytree(STORED, Path("older")) / MANIFEST
    manifest = json.loads(manifest_file.read_text())
    del manifest["coarse_levels"], manifest["abstention"]["level_thresholds"]
    manifest_file.write_text(json.dumps(manifest))
    Path("new.csv").write_text("text\nsoup bread\n")
    header = cli("predict", "older", "new.csv", "--top", "0")[1].splitlines()[0]
    assert header == "text,predicted,confidence,abstained"


@pytest.mark.slow
def test_the_levels_follow_a_fallbacks_answer(run, cli):
    rows = [(f"soup {number}", "sport > old") for number in range(20)]
    rows += [(f"piano {number}", "music") for number in range(20)]
    path = write_csv("other.csv", rows)
    run("dataset=table", f"dataset.path={path}", "hydra.run.dir=fallback", *QUICK)
    Path("new.csv").write_text("text\nsoup bread soup bread\n")
    assert cli("predict", STORED, "new.csv", "--fallback", "fallback", "-o", "out.csv")[0] == 0
    (row,) = pd.read_csv("out.csv", keep_default_na=False).itertuples()
    assert (row.predicted, row.predicted_level1, row.confident_label) == (
        "sport > old",
        "sport",
        "",
    )


@pytest.mark.slow
def test_paths_beside_another_target_keep_their_levels(run, cli):
    table = path_table(300)
    table.assign(is_food=table["label"].str.startswith("food")).to_csv("two.csv", index=False)
    options = "dataset.target_columns=[label,is_food]", "abstain.precision=0.9", "split.dev=0.3"
    run("dataset=table", "dataset.path=two.csv", *options, "hydra.run.dir=out", *QUICK)
    assert cli("predict", "out", "two.csv", "-o", "out.csv")[0] == 0
    answers = pd.read_csv("out.csv", keep_default_na=False)
    assert answers["label_predicted_level1"].tolist() == top_of(answers["predicted_label"])
    assert (answers["label_confident_label"] != "").mean() > 1 - answers["label_abstained"].mean()
