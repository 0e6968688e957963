"""Only what textsweep wrote, and nobody has changed since, is replaced; and never an input."""

import shutil
from pathlib import Path

import pytest

import samples
import textsweep
from samples import QUICK, read_csv
from textsweep_plugins.models.svm import SupportVectorModel

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent
MODEL = TESTS / "saved_models/format1/tfidf_svm"


def write(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def is_refused(outcome, naming):
    status, _, err = outcome
    return status == 1 and naming in err


@pytest.fixture
def commands(cli):
    """Each kind of result, written to `out`."""
    data = [*samples.table(), *QUICK]

    def compare():
        if not Path("one").exists():
            cli(*data, "hydra.run.dir=one")
        return "compare", "one", "-o", "out"

    return {
        "run": lambda: (*data, "hydra.run.dir=out"),
        "sweep": lambda: ("-m", *data, "hydra.sweep.dir=out"),
        "evaluate": lambda: ("evaluate", MODEL, "topics.csv", "-o", "out"),
        "export": lambda: ("export", MODEL, "-o", "out"),
        "compare": compare,
    }


@pytest.mark.parametrize(
    ("kind", "added", "edited"),
    [
        ("run", ["plots/fig.png", "model/notes.txt"], ["metrics.json", ".hydra/config.yaml"]),
        ("sweep", ["best/notes.txt", "0/plots/fig.png"], ["label_issues.csv", "best/run.json"]),
        ("evaluate", ["plots/fig.png"], ["predictions.csv"]),
        ("export", ["Dockerfile", "model/notes.txt"], ["requirements.txt"]),
        ("compare", ["plots/fig.png"], ["report.html"]),
    ],
)
def test_added_files_stay_and_edited_ones_need_force(cli, commands, kind, added, edited):
    command = commands[kind]()
    assert cli(*command)[0] == 0
    added = [write(f"out/{name}") for name in added]
    assert cli(*command)[0] == 0
    for name in edited:
        write(f"out/{name}")
    status, _, err = cli(*command)
    assert (status, [name for name in (*edited, "--force") if name not in err]) == (1, [])
    assert {Path("out", name).read_text() for name in edited} == {"mine"}

    assert cli(*command, "--force")[0] == 0
    assert "mine" not in {Path("out", name).read_text() for name in edited}
    assert {path.read_text() for path in added} == {"mine"}
    assert not list(Path("out").rglob("*.kept-*"))


def test_a_failed_runs_record_permits_nothing(cli, commands):
    command = commands["run"]()
    assert cli(*command, "dataset.text_column=absent")[0] == 1
    users_files = [
        write(f"out/{name}") for name in ("plots/fig.png", "predictions.csv", "metrics.json")
    ]
    assert is_refused(cli(*command), "--force")
    assert cli(*command, "dataset.text_column=absent", "--force")[0] == 1
    assert {path.read_text() for path in users_files} == {"mine"}


def test_force_keeps_the_users_files_whose_names_are_not_needed(cli, commands):
    users_files = [write(f"out/{name}") for name in ("plots/fig.png", "model/thesis.py")]
    assert is_refused(cli(*commands["run"]()), "--force")
    assert cli(*commands["run"](), "--force")[0] == 0
    assert {path.read_text() for path in users_files} == {"mine"}


def test_what_the_user_put_beside_a_failed_rerun_is_kept(cli, commands):
    command = commands["sweep"]()
    cli(*command)
    assert cli(*command, "model.C=1,-1")[0] == 1
    write("out/.rerun/notes.txt")
    assert is_refused(cli(*command, "dataset.path=out/.rerun/label_issues.csv"), "Copy the input")
    assert cli(*command)[0] == 0
    assert [path.read_text() for path in Path("out").rglob("notes.txt")] == ["mine"]


def test_a_file_that_is_edited_during_a_rerun_is_kept_beside_the_new(cli, commands, monkeypatch):
    command, fit = commands["run"](), SupportVectorModel.fit
    cli(*command)

    def editing(*given):
        write("out/label_issues.csv")
        return fit(*given)

    monkeypatch.setattr(SupportVectorModel, "fit", editing)
    status, _, err = cli(*command, "model=svm")
    assert (status, "kept as label_issues.kept-1.csv" in err) == (0, True)
    assert Path("out/label_issues.kept-1.csv").read_text() == "mine"
    assert read_csv("out/label_issues.csv")


def test_a_model_that_was_moved_and_linked_back_is_not_deleted(cli, commands):
    command = commands["run"]()
    cli(*command)
    Path("out/model").rename("live")
    Path("out/model").symlink_to("../live")
    assert is_refused(cli(*command), "--force")
    assert cli(*command, "model=svm", "--force")[0] == 0
    assert [textsweep.load(name).model_name for name in ("live", "out")] == ["logreg", "svm"]


def test_a_folder_without_a_ledger_needs_force_once(cli, commands):
    shutil.copytree(TESTS / "saved_sweeps/format2", "out")
    command = commands["sweep"]()
    assert is_refused(cli(*command), "--force")
    textsweep.sweep([*command, "--force"])
    assert (Path("out/1").exists(), cli(*command)[0]) == (False, 0)


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_no_input_is_replaced_even_by_force(cli, commands, kind):
    command = commands[kind]()
    cli(*command)
    before = Path("out/label_issues.csv").read_bytes()
    for given in ("dataset.path=out/label_issues.csv", "split.keep=out"):
        assert is_refused(cli(*command, given, "--force"), "is an input")
    if kind == "sweep":
        shutil.rmtree("out/best")  # so that it is resumed in place
        resumed = cli(*command, "dataset.path=out/label_issues.csv", "resume=true")
        assert is_refused(resumed, "is an input")
    assert Path("out/label_issues.csv").read_bytes() == before


def test_evaluate_and_export_replace_no_input_and_keep_the_earlier_result(cli, commands):
    cli(*commands["evaluate"]())
    before = Path("out/predictions.csv").read_bytes()
    again = ("evaluate", MODEL, "out/predictions.csv", "-o", "out", "--force")
    assert is_refused(cli(*again), "is an input")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("textsweep.runs.outputs.write_metrics", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            cli(*commands["evaluate"]())
    assert Path("out/predictions.csv").read_bytes() == before
    shutil.copytree(MODEL, "model")
    assert is_refused(cli("export", "model", "-o", "model", "--force"), "is an input")


def test_resume_does_not_pass_on_an_edited_result(run):
    command = (*samples.table(), *QUICK, "resume=true")
    write(run(*command).folder / "predictions.csv")
    assert read_csv(run(*command).folder / "predictions.csv")


@pytest.mark.parametrize(
    ("command", "name"), [("predict", "o.csv"), ("suggest", "o.tsv"), ("explain", "o.jsonl")]
)
def test_a_lone_file_is_replaced_until_somebody_changes_it(cli, command, name):
    given = (command, MODEL, write("in.txt", "soup\ngoal\n"), "-o", name)
    assert [cli(*given)[0], cli(*given)[0]] == [0, 0]
    labelled = Path(name).read_text().replace("soup", "stew")
    write(name, labelled)
    assert is_refused(cli(*given), "--force")
    assert Path(name).read_text() == labelled
    assert (cli(*given, "--force")[0], "soup" in Path(name).read_text()) == (0, True)


@pytest.mark.parametrize("name", ["o.csv", "o.jsonl"])
def test_predict_replaces_predictions_from_elsewhere_but_no_labels(cli, name):
    given = ("predict", MODEL, write("in.txt", "soup\n"), "-o")
    cli(*given, name)
    assert cli(*given, shutil.copy(name, f"copy_{name}"))[0] == 0
    for header in ("text,label", "text,predicted", "text,predicted,p_food,p_sport,checked"):
        assert is_refused(cli(*given, write("labels.csv", f"{header}\n")), "--force")


def test_predict_replaces_no_part_of_the_folder_that_it_reads(cli):
    parts = [write(f"parts/part-{at}.csv", "text\nsoup\n") for at in range(2)]
    assert is_refused(cli("predict", MODEL, "parts", "-o", parts[1], "--force"), "is an input")


def test_a_plugins_file_keeps_the_users_of_that_name():
    write("words.txt")
    for text in ("first", "second"):
        with textsweep.output_path(Path("words.txt")) as draft:
            draft.write_text(text)
    contents = {path.name: path.read_text() for path in Path().glob("words*")}
    assert contents == {"words.txt": "second", "words.kept-1.txt": "mine"}
