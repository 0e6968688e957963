import subprocess
import sys
from importlib import resources
from importlib.metadata import version

import pytest
import yaml

import samples

GROUPS = ("dataset", "embedder", "model", "explainer", "experiment", "candidate", "sweep")
CHOICES = sorted(
    f"{group}={path.name.removesuffix('.yaml')}"
    for group in GROUPS
    for path in (resources.files("textsweep_conf") / group).iterdir()
)


@pytest.mark.parametrize("argument", ["--help", "plugins"])
def test_help_and_plugins_import_nothing_heavy(argument):
    command = [sys.executable, "-X", "importtime", "-m", "textsweep", argument]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "textsweep.cli" in imported
    assert not imported & {"torch", "mlflow", "sklearn", "gensim", "nltk"}
    assert "logreg" in done.stdout


@pytest.mark.parametrize("choice", CHOICES)
def test_every_shipped_config_composes(cli, choice):
    status, out, _ = cli(choice, "--cfg", "job")
    assert status == 0
    assert {"dataset", "model", "seed"} <= set(yaml.safe_load(out))


def test_the_guardian_recipe_has_its_published_values(cli):
    def composed(*more):
        return yaml.safe_load(cli("experiment=guardian_glove", *more, "--cfg", "job")[1])

    recipe = composed()
    assert recipe["dataset"]["sections"] == ["sport", "politics"]
    assert recipe["embedder"]["name"] == "glove-wiki-gigaword-300"
    assert recipe["model"]["C"] == 1
    assert recipe["imbalance"]["balanced"]
    assert recipe["text"]["remove_stop_words"]
    forest = composed("model=rf")["model"]
    assert (forest["trees"], forest["criterion"], forest["max_depth"]) == (100, "entropy", 15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset=table", "Add dataset.path="),
        ("dataset=table dataset.path=topic.csv", "Try topics.csv"),
        ("dataset.path=topics.csv", "add dataset=table"),
        ("dataset=table dataset.path=topics.csv dataset.label_column=lable", "column=label"),
        ("dataset=table dataset.path=one.csv", "two classes or more"),
        ("dataset=table dataset.path=topics.csv metric=f1", "Try metric=f1_macro"),
        ("model=smv", "Try model=svm"),
        ("model=rf model.C=1", "has no option 'C'"),
        ("model.C=high", "could not be converted"),
        ("model.C=0", "greater than 0"),
        ("model=svm,rf", "--multirun"),
        ("predcit", "Try textsweep predict"),
        ("dataset=guardian", "GUARDIAN_API_KEY"),
        ("embedder=glove embedder.name=big", "glove-wiki-gigaword-50"),
    ],
)
def test_a_mistake_ends_in_a_few_lines_with_its_cure(cli, arguments, message):
    samples.table(classes=3)
    samples.table(classes=1, path="one.csv")
    status, _, err = cli(*arguments.split())
    assert status == 1
    assert message in err
    assert len(err.splitlines()) <= 6


def test_an_absent_device_is_an_error(cli, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    status, _, err = cli("device=cuda")
    assert status == 1
    assert "device=cuda is not available" in err


def test_version_and_tab_completion(cli, monkeypatch):
    assert cli("--version")[1] == f"textsweep {version('textsweep')}\n"
    for line, offered in (("model=v", "model=vw_linear"), ("model=rf model.tr", "model.trees=")):
        monkeypatch.setenv("COMP_LINE", f"textsweep {line}")
        assert cli("-sc", "query=bash")[1].split() == [offered]


@pytest.mark.parametrize("mistake", ["dataset.path=absent.csv", "dataset.label_column=x", "fold=2"])
def test_a_bad_file_or_key_is_refused_before_the_slow_imports(mistake):
    script = (
        "import sys; from textsweep.cli import main; status = main(sys.argv[1:]); "
        "print(status, *{'torch', 'mlflow', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "experiment=auto", samples.table()[1], mistake]
    assert subprocess.check_output(command, text=True).split() == ["1"]


def test_the_saved_help_is_what_hydra_prints(cli):
    """If this fails, run `make docs`."""
    done = subprocess.run(
        [sys.executable, "-m", "textsweep", "--help"], capture_output=True, text=True
    )
    assert done.stdout == cli("--help")[1]
