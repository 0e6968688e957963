"""`model=transformer` as users run it, on tiny encoders with random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

import samples
import textsweep
from samples import QUICK, TRANSFORMER
from textsweep import UserError
from textsweep.epochs import seeded
from textsweep_plugins.transformer.trainer import Trainer

pytestmark = pytest.mark.slow

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 40}
ENCODERS = {
    # Its positions start at 2, so 16 tokens fit, and its head has seven classes.
    "roberta": lambda: transformers.RobertaForSequenceClassification(
        transformers.RobertaConfig(
            **SMALL, intermediate_size=8, max_position_embeddings=18, num_labels=7
        )
    ),
    "gpt2": lambda: transformers.GPT2Model(transformers.GPT2Config(**SMALL, n_positions=16)),
    "t5": lambda: transformers.T5Model(transformers.T5Config(**SMALL, d_kv=8, d_ff=8)),
}


@pytest.fixture
def tune(run, sentence_model):
    data = samples.table()
    return lambda *more: run(*data, *TRANSFORMER, f"model.name={sentence_model}", *more)


def weights_of(result):
    return (result.folder / "model/model/encoder/model.safetensors").read_bytes()


def test_it_learns_is_explained_and_works_with_its_source_gone(tune, sentence_model):
    copy = shutil.copytree(sentence_model, "copy")
    result = tune(
        f"model.name={copy}",
        "model.learning_rate=0.003",
        "model.freeze_embedding=false",
        "model.epochs=15",
        "model.patience=null",
        "model.max_tokens=12",
    )
    shutil.rmtree(copy)
    scores = result.metrics
    assert scores["test/accuracy"] > 0.9
    assert 0.4 < scores["model/truncated_documents"] < 0.9  # two texts in three have 14 or more
    beaten = scores["faithfulness/random/comprehensiveness"]
    assert scores["faithfulness/integrated_gradients/comprehensiveness"] > beaten
    saved = {path.suffix for path in (result.folder / "model/model").rglob("*.*")}
    assert saved == {".json", ".safetensors"}
    assert str(Path.cwd()) not in (result.folder / "model/model/encoder/config.json").read_text()

    classifier, text = textsweep.load(result.folder), "Café 😀 <b>Don't</b> SOUP " + "a " * 50
    (explanation,) = classifier.explain([text])
    words = [explanation.text[start:end] for start, end, _ in explanation.tokens]
    assert words[:4] == ["Café", "😀", "Do", "n't"]
    assert len(words) < 12  # what it did not read has no score
    (explanation,) = classifier.explain(["the Soup, today"])
    assert max(explanation.tokens, key=lambda span: span.score)[:2] == (4, 8)
    unknown = np.diff(np.log(classifier.predict_proba(["zzz zzz, zzz"])[0]))[0]
    assert explanation.rest == pytest.approx(-unknown, abs=0.1)


@pytest.mark.parametrize("kind", ENCODERS)
def test_other_kinds_of_encoder_with_no_pad_token_or_length_limit(tune, kind):
    words = ["<s>", "<pad>", "<unk>", *samples.word_vectors()]
    tokenizer = Tokenizer(models.WordLevel({w: at for at, w in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(kind)
    with seeded(0):
        ENCODERS[kind]().save_pretrained(kind)
    classifier = textsweep.load(tune(f"model.name={kind}", "model.epochs=2", *QUICK).folder)
    texts = ["", "soup", "goal " * 500, "half an emoji \ud83d"]
    alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
    assert classifier.predict_proba(texts) == pytest.approx(alone, abs=1e-4)
    assert [len(explanation.tokens) for explanation in classifier.explain(["soup goal", ""])] == [
        2,
        0,
    ]


def test_a_killed_run_resumes_to_the_same_weights(tune, monkeypatch):
    undisturbed = tune("model.epochs=3", *QUICK)
    train_epoch, calls = Trainer.train_epoch, []

    def killed_in_the_second(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return train_epoch(*arguments)

    monkeypatch.setattr(Trainer, "train_epoch", killed_in_the_second)
    with pytest.raises(KeyboardInterrupt):
        tune("model.epochs=3", *QUICK)
    shutil.rmtree("cache/textsweep/jobs")  # or the first run would be reused
    resumed = tune("model.epochs=3", *QUICK, "resume=true")
    assert (len(calls), weights_of(resumed) == weights_of(undisturbed)) == (4, True)


def test_an_encoder_that_brings_code_is_refused_and_its_code_is_not_run(tune, sentence_model):
    folder = Path(shutil.copytree(sentence_model, "custom"))
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "theirs", "auto_map": {"AutoConfig": "theirs.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "theirs.py").write_text("open('ran', 'w').close()")
    with pytest.raises(UserError, match="needs code of its own"):
        tune("model.name=custom")
    assert not Path("ran").exists()


def test_a_folder_with_no_model_is_named(tune):
    Path("empty").mkdir()
    with pytest.raises(UserError, match="Cannot load the encoder 'empty'"):
        tune("model.name=empty")
