"""`model=ridge` gives scikit-learn's fits, and validates on rows that a fit has not seen."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import Ridge, RidgeCV

import samples
import textsweep
from samples import GRADES, NUMBERS, QUICK
from textsweep import Documents, Labelled, Training
from textsweep_plugins.models import RidgeOptions
from textsweep_plugins.models.ridge import RidgeModel, iterative, matrix, scaling, selection
from textsweep_plugins.models.ridge.exact import DualSolver, PrimalSolver
from textsweep_plugins.models.ridge.iterative import IterativeSolver
from textsweep_plugins.models.ridge.matrix import BlockMatrix, Problem

SOLVERS = [DualSolver, PrimalSolver, IterativeSolver]
AUTO = RidgeOptions(penalty=None)


def regression(rows=40, columns=12, form="mixed"):
    """Vectors, two noisy outputs and row weights. Two rows are copies, and a column is unused."""
    random = np.random.default_rng(0)
    vectors = random.normal(1, 1, (rows, columns))
    if form != "dense":
        is_stored = random.random(vectors.shape) < 0.2
        is_stored[:, 1::3] |= form == "mixed"
        vectors *= is_stored
    vectors[1], vectors[:, 2] = vectors[0], 0
    targets = vectors @ random.normal(size=(columns, 2)) + random.normal(3, 1, (rows, 2))
    vectors = vectors if form == "dense" else sparse.csr_matrix(vectors)
    return vectors, targets, random.uniform(0.2, 3, rows)


def reference(vectors, targets, weights, penalty):
    vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
    return Ridge(penalty).fit(vectors, targets, weights)


def labelled(vectors, targets, weights=None, **more):
    weights = np.ones(len(targets)) if weights is None else weights
    return Labelled(Documents([""] * len(targets)), vectors, targets, weights, **more)


def fit(train, context, options=AUTO, labels="ab", **more):
    """Dev is None, so a fit that reads it fails."""
    return RidgeModel.fit(options, Training(list(labels), train, None, **more), context)


@pytest.fixture(params=SOLVERS, ids=lambda kind: kind.__name__)
def solver(request, monkeypatch):
    monkeypatch.setattr(selection, "solver_for", lambda *_: request.param)
    return request.param


@pytest.mark.parametrize("kind", [DualSolver, PrimalSolver])
@pytest.mark.parametrize("columns", [6, 60])
@pytest.mark.parametrize("sizes", [[1] * 40, [1, 1, 2, 2, 3, 5, 26]], ids=["rows", "groups"])
def test_leaving_out_equals_fitting_again(kind, columns, sizes):
    vectors, targets, weights = regression(columns=columns)
    units = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows, penalties = np.flatnonzero(units != 1), [30.0, 0.1]
    exact = kind(Problem(BlockMatrix.of(vectors), targets, weights))
    for penalty in penalties:
        given = exact.leaving_out(rows, units[rows])(penalty)
        expected = np.zeros_like(targets)
        for is_out in units == np.unique(units)[:, None]:
            refitted = reference(vectors[~is_out], targets[~is_out], weights[~is_out], penalty)
            expected[is_out] = refitted.predict(vectors[is_out])
        np.testing.assert_allclose(given, expected[rows], atol=1e-7)


@pytest.mark.parametrize("kind", SOLVERS)
@pytest.mark.parametrize("form", ["dense", "sparse", "mixed"])
@pytest.mark.parametrize("max_float64_rows", [0, 100], ids=["float32", "float64"])
def test_every_solver_gives_scikit_learns_fit(kind, form, max_float64_rows, monkeypatch):
    monkeypatch.setattr(matrix, "_MAX_FLOAT64_ROWS", max_float64_rows)
    monkeypatch.setattr(iterative, "TOLERANCE", 1e-6)
    vectors, targets, weights = regression(columns=30, form=form)
    weights[5:10] = 0
    blocks = BlockMatrix.of(vectors)
    assert blocks.dense.shape[1] == {"dense": 30, "sparse": 0, "mixed": 10}[form]
    solving = kind(Problem(blocks, targets, weights))
    for penalty in (20.0, 0.5):
        given = blocks.for_original_vectors(solving.solve(penalty))
        expected = reference(vectors, targets, weights, penalty)
        np.testing.assert_allclose(given.weights, expected.coef_.T, atol=1e-3)
        np.testing.assert_allclose(given.intercepts, expected.intercept_, atol=1e-3)


def test_the_penalty_for_numbers_is_ridge_cvs(context):
    vectors, targets, _ = regression(form="dense")
    model = fit(labelled(vectors, targets[:, 0]), context)
    grid = vectors.var(axis=0).sum() * selection.RELATIVE_PENALTIES
    expected = RidgeCV(grid).fit(vectors, targets[:, 0])
    assert context.metrics["model/penalty"] == pytest.approx(expected.alpha_)
    np.testing.assert_allclose(model.weights[:, 0], expected.coef_, atol=1e-5)


def test_a_fixed_penalty_is_scikit_learns_alpha(solver, context):
    vectors, targets, weights = regression()
    train = labelled(vectors, targets[:, 0], 10 * weights)
    expected = reference(vectors, targets[:, 0], 10 * weights, 70).predict(vectors)
    scores = fit(train, context, RidgeOptions(penalty=70)).scores(train)
    np.testing.assert_allclose(scores[:, 0], expected, atol=0.02)
    assert context.metrics["model/penalty"] == 70


def test_copies_do_not_reward_memorising(solver, context):
    random, units = np.random.default_rng(0), np.tile(np.arange(60), 3)
    train = labelled(random.normal(size=(60, 80))[units], random.normal(size=60)[units])
    fit(train, context)
    memorising = context.metrics["model/penalty"]
    fit(replace(train, units=units), context)
    assert context.metrics["model/penalty"] > 100 * memorising


def test_a_time_split_validates_on_the_latest_rows_and_then_fits_all(solver, context):
    vectors, targets, weights = regression()
    times, validations = np.random.default_rng(0).permutation(40) // 2, []

    def scale(validation):
        validations.append(validation)
        return scaling.for_numbers(validation)

    train = labelled(vectors, targets[:, 0], weights, times=times)
    result = selection.fit_ridge(train, targets[:, :1], 5.0, scale, context)
    early = times < 16
    expected = reference(vectors[early], targets[early, 0], weights[early], 5)
    given = validations[0].predictions[:, 0]
    np.testing.assert_allclose(given, expected.predict(vectors[~early]), atol=0.03)
    expected = reference(vectors, targets[:, 0], weights, 5)
    np.testing.assert_allclose(result.coefficients.weights[:, 0], expected.coef_, atol=0.02)


def test_a_unit_too_large_to_leave_out_stays_in_the_fit(context, monkeypatch):
    monkeypatch.setattr(selection, "_MAX_UNIT_ROWS", 20)
    vectors, targets, weights = regression()
    train = labelled(vectors, targets[:, 0], weights, units=np.arange(40) // 30)
    result = selection.fit_ridge(train, targets[:, :1], 5.0, scaling.for_numbers, context)
    expected = reference(vectors[:30], targets[:30, 0], weights[:30], 5).predict(vectors[30:])
    errors = (expected - targets[30:, 0]) ** 2
    assert result.scaling.loss == pytest.approx(np.average(errors, weights=weights[30:]))


def test_the_shape_of_the_data_chooses_the_solver():
    shapes = (5_500, 100_000), (500_000, 384), (500_000, 100_000)
    assert [selection.solver_for(*shape) for shape in shapes] == SOLVERS


@pytest.mark.parametrize("kind", ["two classes", "classes", "grades", "several labels"])
def test_the_raw_scores_are_log_odds(kind, context):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1_500, 4))
    if kind == "several labels":
        truth = expit(vectors + np.array([0, -1, -2, -3]))
        targets = random.random(truth.shape) < truth
    else:
        grades = 1.5 * vectors[:, :1] * np.arange(4) + [0, 1, 1, 0]
        truth = softmax({"classes": vectors, "grades": grades}.get(kind, vectors[:, :2]), axis=1)
        targets = (random.random((1_500, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    train = labelled(vectors, targets)
    model = fit(train, context, labels="abcd"[: truth.shape[1]], ordered=kind == "grades")
    scores = model.scores(train)
    probabilities = expit(scores) if kind == "several labels" else softmax(scores, axis=1)
    assert abs(probabilities - truth).mean() < 0.03


def test_a_label_on_no_row_or_on_all_has_a_constant_score(solver, context):
    vectors, targets, _ = regression()
    has_label = np.stack([targets[:, 0] > 3, np.zeros(40, bool), np.ones(40, bool)], axis=1)
    train = labelled(vectors, has_label)
    assert (fit(train, context, labels="abc").scores(train)[:, 1:] == [-5, 5]).all()


@pytest.mark.parametrize("penalty", [None, 1e-30])
@pytest.mark.parametrize(
    "vectors", [np.eye(2), np.ones((6, 3)), sparse.csr_matrix((6, 3))], ids=["two", "same", "empty"]
)
def test_degenerate_data_gives_finite_scores(solver, vectors, penalty, context):
    rows = vectors.shape[0]
    same = np.zeros(rows, int)
    train = labelled(vectors, np.arange(rows) % 2, units=same, times=same)
    assert np.isfinite(fit(train, context, RidgeOptions(penalty)).scores(train)).all()


def test_a_solver_that_has_not_converged_says_so(context, monkeypatch):
    monkeypatch.setattr(selection, "solver_for", lambda *_: IterativeSolver)
    monkeypatch.setattr(iterative, "MAX_ITERATIONS", 1)
    vectors, targets, _ = regression()
    fit(labelled(vectors, targets[:, 0]), context)
    assert "had not converged" in context.notes[0]


@pytest.fixture
def trainings(monkeypatch):
    """What each fit of the model is given."""
    given, real_fit = [], RidgeModel.fit

    def recording_fit(options, data, context):
        given.append(data)
        return real_fit(options, data, context)

    monkeypatch.setattr(RidgeModel, "fit", recording_fit)
    return given


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (lambda: samples.table(3), "accuracy"),
        (samples.tagged_table, "f1_micro"),
        (lambda: (*samples.rated(), *GRADES), "spearman"),
        (lambda: (*samples.rated(), *NUMBERS), "spearman"),
        (lambda: ("experiment=sst_rare_words", f"dataset.path={samples.treebank()}"), "f1"),
    ],
    ids=["classes", "several labels", "grades", "numbers", "words"],
)
def test_a_run_learns_each_kind_of_target(data, metric, run):
    result = run(*data(), "model=ridge", *QUICK)
    assert result.metrics[f"test/{metric}"] > 0.85
    assert result.metrics["model/penalty"] > 0


def test_the_host_gives_the_units_of_groups_and_copies(run, trainings):
    rows = [(*row, f"g{at // 4}") for at, row in enumerate(samples.noisy(120))]
    rows += [(text, label, f"copy {text}") for text, label, _ in rows[:40]]
    path = samples.write_csv("a.csv", rows, ("text", "label", "author"))
    run(
        "dataset=table",
        f"dataset.path={path}",
        "dataset.group_column=author",
        "model=ridge",
        *QUICK,
    )
    train, group_of = trainings[0].train, {text: group for text, _, group in rows[:120]}
    pairs = set(zip(map(group_of.get, train.documents.texts), train.units, strict=True))
    assert len(pairs) == len(dict(pairs)) == len(set(train.units))
    assert train.times is None
    assert list(train.take([3, 1]).units) == list(train.units[[3, 1]])


def test_the_host_gives_times_in_folds_and_in_a_refit(run, trainings):
    rows = [(*row, day) for day, row in enumerate(samples.noisy(120))]
    path = samples.write_csv("a.csv", rows, ("text", "label", "day"))
    data = "dataset=table", f"dataset.path={path}", "dataset.time_column=day"
    run(*data, "model=ridge", "folds=2", "refit=true", *QUICK)
    assert len(trainings) > 2
    for train in (training.train for training in trainings):
        in_order = [train.documents.texts[row] for row in np.argsort(train.times)]
        assert in_order == [text for text, *_ in rows[: len(in_order)]]


def test_the_order_of_rows_changes_nothing(solver, run):
    rows, probabilities = samples.noisy(100), []
    for name, ordered in (("a.csv", rows), ("b.csv", rows[::-1])):
        data = "dataset=table", f"dataset.path={samples.write_csv(name, ordered)}"
        model = textsweep.load(run(*data, "model=ridge", *QUICK).folder)
        probabilities.append(model.predict_proba(["soup", "goal and bread"]))
    np.testing.assert_array_equal(*probabilities)


def test_it_joins_an_ensemble_and_learns_from_a_teacher(cli, run):
    sweep = "model=ridge,svm", "ensemble=true", "hydra.sweep.dir=s"
    assert cli("-m", *samples.table(), *sweep, *QUICK)[0] == 0
    assert textsweep.load("s/ensemble").predict(["soup", "goal"]) == ["food", "sport"]
    samples.write_csv("pool.csv", [[text] for text, _ in samples.examples(seed=1)], ["text"])
    student = "model=ridge", "dataset.pool_path=pool.csv", "teacher=model=svm"
    assert run(*samples.table(), *student, *QUICK).metrics["test/accuracy"] > 0.9


def test_an_export_of_a_union_gives_the_same_answers(run, cli):
    union = "embedder=union", "embedder.parts=[tfidf,glove]", "embedder.glove.path=vectors.txt"
    samples.glove()
    folder, texts = run(*samples.table(3), "model=ridge", *union, *QUICK).folder, ["soup", "piano"]
    assert cli("export", folder, "-o", "served")[0] == 0
    saved, exported = (textsweep.load(path).predict_proba(texts) for path in (folder, "served"))
    np.testing.assert_allclose(exported, saved, atol=1e-6)


def test_loading_the_model_needs_no_scipy():
    code = "import sys; sys.modules['scipy'] = None; import textsweep_plugins.models.ridge"
    subprocess.run([sys.executable, "-c", code], check=True)
