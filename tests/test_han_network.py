"""The network's arithmetic, held to `nn.GRU` on one sequence at a time."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from textsweep_plugins.han.batches import Encoded
from textsweep_plugins.han.network import Network, Shape

ROOT = Path(__file__).parents[1]
sentence = st.lists(st.integers(0, 11), min_size=1, max_size=7)
documents = st.lists(st.lists(sentence, min_size=1, max_size=4), min_size=1, max_size=5)


def tiny():
    torch.manual_seed(0)
    network = Network(Shape(9, 3, dimensions=4, hidden_size=3, attention_size=5, classes=3))
    network.set_word_vectors(2 * torch.randn(12, 4))
    return network.double()


def by_the_paper(network, document):
    """The scores, sentence weights and word weights of one document."""

    def level(gru, attention, inputs):
        states = gru(inputs)[0]
        weights = torch.softmax(torch.tanh(attention.project(states)) @ attention.context, 0)
        return weights @ states, weights

    table = torch.cat([network.embedding, network.frozen])
    read = [level(network.word_gru, network.word_attention, table[words]) for words in document]
    vectors, word_weights = zip(*read, strict=True)
    vector, weights = level(network.sentence_gru, network.sentence_attention, torch.stack(vectors))
    return network.output(vector)[None], weights, torch.cat(word_weights)


@pytest.mark.parametrize("reference", [False, True], ids=["fast", "packed"])
@given(documents)
@example([[[3]]])
def test_a_batch_gives_the_outputs_and_gradients_of_each_document_alone(reference, batch):
    network = tiny()
    network.reference = reference
    ours = network(Encoded.of(batch).batch(network.device))
    alone = [torch.cat(c) for c in zip(*(by_the_paper(network, d) for d in batch), strict=True)]
    torch.testing.assert_close(list(ours), alone, atol=1e-12, rtol=0)
    gradients = [
        torch.autograd.grad(output[0].sin().sum(), list(network.parameters()))
        for output in (ours, alone)
    ]
    torch.testing.assert_close(*gradients, atol=1e-12, rtol=0)


@given(documents)
def test_attention_sums_to_one_even_when_its_scores_are_huge(batch):
    network, encoded = tiny(), Encoded.of(batch)
    network.word_attention.context.data *= 1e4
    output = network.predict(encoded)
    for weights, lengths in (
        (output.word_weights, encoded.sentence_lengths),
        (output.sentence_weights, encoded.document_lengths),
    ):
        assert [float(part.sum()) for part in weights.split(lengths.tolist())] == pytest.approx(
            [1] * len(lengths)
        )


@given(documents, st.randoms())
def test_taking_documents_keeps_each_whole(batch, random):
    rows = random.sample(range(len(batch)), random.randint(1, len(batch)))
    taken, expected = Encoded.of(batch).take(np.array(rows)), Encoded.of([batch[r] for r in rows])
    for column in ("ids", "sentence_lengths", "document_lengths"):
        assert getattr(taken, column).tolist() == getattr(expected, column).tolist()


def test_the_published_sizes_give_the_published_count_with_torchs_second_bias():
    network = Network(Shape(6001, 0, 100, 100, 100, 2))
    assert sum(weights.numel() for weights in network.parameters()) == 942_102 + 4 * 300


def test_the_benchmark_and_the_gpu_tests_import_only_torch_and_numpy():
    script = f"""
import runpy, sys, numpy.random, torch, filelock  # which comes with torch
sys.path.append({str(ROOT / "tests/gpu")!r})
before = {{name.partition(".")[0] for name in sys.modules}}
runpy.run_path({str(ROOT / "benchmarks/han_speed.py")!r})
runpy.run_path({str(ROOT / "tests/gpu/test_han_devices.py")!r})
print(*{{name.partition(".")[0] for name in sys.modules}} - before - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert sorted(done.stdout.split()) == ["bare", "textsweep", "textsweep_plugins"], done.stderr
