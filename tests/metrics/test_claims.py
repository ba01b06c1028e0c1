# ruff: noqa: E501
import json
from datetime import datetime
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_workspace import MemoryWorkspace
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from knockout.agents.planner.claims import judge_baseline
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import Repaired
from knockout.schemas.findings import Metric
from knockout.schemas.recipe import Recipe, Repair
from knockout.schemas.request import Paper, Settings, Source
from knockout.schemas.runs import Reading

SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--dataset", default="tulips", choices=["tulips", "tulips-xl", "marigolds"])
parser.add_argument("--model", default="petal", choices=["petal", "thorn"])
parser.add_argument("-e", "--epochs", type=int, default=200)
parser.add_argument("--layers", type=int, default=2)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--no-gate", action="store_true")
parser.add_argument("--augment", action="store_true")
loss = cross_entropy()
"""
TABLE = "| Dataset | Test accuracy |\n|---|---|\n| Tulips | 81.0% |\n| Marigolds | 70.0% |\n"


def judge(
    readme,
    flags="",
    name="test acc",
    values=(0.808, 0.812),
    files=(),
    paper=None,
    repair=None,
    added=(),
    **more,
):
    workspace = MemoryWorkspace({"README.md": readme, "train.py": SCRIPT, **dict(files)})
    paper = paper and Paper(paper[0], workspace.store(paper[1]))
    source = Source(name="garden", revision=workspace.root)
    study = Study("s", Settings(paper=paper, tolerance=more.get("tolerance")), source, datetime(2030, 1, 1))
    revision = workspace.commit(workspace.root, dict(added), "Convert")
    study.recipe = Recipe(revision=revision, command=more.get("command", f"python train.py {flags}"))
    if repair:
        study.repaired.append(
            Repaired(recipe=study.recipe, repairs=(Repair(rule="r", kind=repair, reason="cut"),))
        )
    reading = Reading(name=name, value=values[0])
    return judge_baseline(study, workspace, Metric(name, "acc" in name), reading, dict(enumerate(values)))


FORMS = [
    TABLE,
    "Data | Score\n--|--\nTulips | Acc: **81.0 %**\nMarigolds | F1: 70.0 %",
    "## Test accuracy\n| | Tulips | Marigolds |\n|-|-|-|\n| paper | 79.0 | 68.0 |\n| this repo | 81.0 | 70.0 |",
    "Accuracy:\n\n|Set|Depth|Result|Set|Depth|Result|\n|-|-|-|-|-|-|\n|Mari|2|70.0|Tuli|2|81.0|",
    "|Dataset|Val acc|Test acc|Time|\n|-|-|-|-|\n|Tulips|83.0|81.0 ± 0.3|0.5|\n|Tulips-XL|9.0|8.0|1.5|",
    "|Layers|Test acc|\n|-|-|\n|1|75.0|\n|2|0.81|\n|4|78.0|",
    "|Model|Acc|\n|-|-|\n|Thorn [3]|75.0|\n|Petal w/o gate|77.0|\n|Petal (ours)|81.0|",
    "|Dataset|Model|Acc|\n|-|-|-|\n|Tulips|Thorn|75.0|\n||Petal|81.0|\n|Marigolds|Petal|70.0|",
    "||Tulips||Marigolds||\n|-|-|-|-|-|\n||Loss|Acc|Loss|Acc|\n|Petal|0.5|81.0|0.6|70.0|",
    "## Marigolds\n|Model|Acc|\n|-|-|\n|Petal|70.0|\n## Tulips\n|Model|Acc|\n|-|-|\n|Petal|81.0|",
    "Test accuracy.\n<table><tr><th rowspan=2>Data<th colspan=2>2 layers<th colspan=2>4 layers</tr>\n"
    "<tr><td>Thorn<td>Petal<td>Thorn<td>Petal</tr><tr><td>Tulips<td>1.0<td>81.0<td>2.0<td>3.0</tr></table>",
    "+------+------+\n| Data | Acc  |\n+======+======+\n| Tulips | 81.0 |\n+------+------+\n| Marigolds | 70.0 |",
    "=========  ========\nDataset    Accuracy\n=========  ========\nTulips     81.0\nMarigolds  70.0\n=====  ====",
    "The defaults give a test accuracy of about 0.81.",
    "It reaches 70.0% accuracy on Marigolds and\n81.0% on Tulips.",
    "Earlier work reached 75.0% accuracy. We get **81%** accuracy on the test set, 6.0 points higher.",
    "- Accuracy on Marigolds: 70.0\n- Accuracy on Tulips: 81.0",
    "Expected output:\n```\nepoch 1 test acc 0.30\nFinal test acc 0.81\n```",
    "<!-- Test accuracy: 50.0% -->\nTest accuracy: 81.0%",
]


@pytest.mark.parametrize("readme", FORMS)
def test_the_claim_is_found_in_the_metrics_units(readme):
    assert (judge(readme).claim, judge(readme).verdict) == (0.81, "reproduced")
    assert judge("\ufeff" + readme.replace("\n", "\r\n"), values=(80.8, 81.2)).claim == 81.0


def test_the_source_is_quoted_with_its_line():
    baseline = judge("# Garden\n\n" + TABLE, "--dataset marigolds")
    assert baseline.claim_source == 'README.md:6: "Marigolds | Test accuracy | 70.0%"'
    assert (baseline.mean, baseline.sd) == pytest.approx((0.81, 0.00283), abs=1e-5)


@pytest.mark.parametrize(
    ("readme", "flags", "name"),
    [
        (TABLE, "", "val acc"),
        (TABLE, "", "train acc"),
        (TABLE, "", "test loss"),
        (TABLE, "", "test top5 acc"),
        (TABLE, "", "test robust acc"),
        (TABLE, "--dataset tulips-xl", "test acc"),
        (TABLE, "--model thorn", "test acc"),
        (TABLE.replace("Test", "Validation"), "", "test acc"),
        (TABLE.replace("Test", "Adversarial"), "", "test acc"),
        (TABLE.replace("Tulips", "Tulips-XL"), "", "test acc"),
        (TABLE.replace("accuracy", "macro F1"), "", "test micro f1"),
        ("## Validation results\n" + TABLE.replace("Test ", ""), "", "test acc"),
        ("## Thorn\n" + TABLE, "", "test acc"),
        ("|Dataset|Acc|\n|-|-|\n|Daisies|81.0|", "", "test acc"),
        ("|Layers|Acc|\n|-|-|\n|4|81.0|", "", "test acc"),
        ("|Model|Acc|\n|-|-|\n|Petal|-|\n|Petal-large|81.0|", "", "test acc"),
        ("Accuracy is 81.0% on the validation set.", "", "test acc"),
        ("We reach 81.0% accuracy on CIFAR-10.", "", "test acc"),
        ("We reach 81.0% accuracy on Daisies.", "", "test acc"),
        ("We reach 81.0% accuracy.", "--dataset marigolds", "test acc"),
        ("With `--augment`, test accuracy is 81.0%.", "", "test acc"),
        ("With 8 layers, test accuracy is 81.0%.", "", "test acc"),
        ("```\nepoch 5 test acc 0.81\n```", "", "test acc"),
        ("```\ntest acc 0.81\n...\n```", "", "test acc"),
        ("The baseline has 81.0% accuracy.", "", "test acc"),
        ("It improves accuracy by 0.81.", "", "test acc"),
        ("Accuracy is 81.0% and 70.0% on Marigolds and Tulips, respectively.", "", "test acc"),
    ],
)
def test_a_figure_about_something_else_is_never_compared(readme, flags, name):
    baseline = judge(readme, flags, name)
    assert (baseline.claim, baseline.verdict) == (None, "no-claim")


def test_of_two_equal_candidates_neither_is_claimed():
    baseline = judge("|Width|Acc|\n|-|-|\n|16|81.0|\n|64|84.0|")
    assert baseline.verdict == "no-claim"
    assert "81.0" in baseline.reason and "84.0" in baseline.reason


@pytest.mark.parametrize(
    ("command", "usage", "verdict"),
    [
        ("python train.py --epochs 20", "", "not-comparable"),
        ("python train.py -e 20", "", "not-comparable"),
        ("python train.py --epo=20", "", "not-comparable"),
        ("python train.py trainer.max_steps=20", "", "not-comparable"),
        ("EPOCHS=20 python train.py", "", "not-comparable"),
        ("python train.py --quick", "", "not-comparable"),
        ("python train.py --layers 1", "", "not-comparable"),
        ("python train.py --no-gate", "", "not-comparable"),
        ("python train.py", "`python train.py --epochs 500`", "not-comparable"),
        ("python train.py -e 2", "A quick check:\n```\npython train.py -e 2\n```", "not-comparable"),
        ("python train.py -e 2", "```\npython train.py -e 2\npython train.py\n```", "not-comparable"),
        ("python train.py -e 50", "```\n$ python train.py \\\n --epochs 50\n```", "reproduced"),
        (
            "python train.py",
            "`python train.py` or `python train.py --dataset marigolds -e 500`",
            "reproduced",
        ),
        ("python train.py", "`python train.py --resume --layers 9`", "reproduced"),
        ("python train.py --seed 3 --epochs 200", "", "reproduced"),
    ],
)
def test_a_shortened_or_altered_run_is_not_compared(command, usage, verdict):
    baseline = judge(f"{TABLE}\n{usage}", command=command)
    assert (baseline.claim, baseline.verdict) == (0.81, verdict)


def test_a_shortened_run_inside_a_shell_script_is_not_compared():
    files = {"go.sh": "python train.py --epochs 3"}
    assert judge(TABLE + "\n`python train.py`", command="sh go.sh", files=files).verdict == "not-comparable"


def test_an_altered_run_is_compared_with_the_row_that_states_the_alteration():
    baseline = judge(TABLE + "\n|Layers|Test acc|\n|-|-|\n|1|75.0|\n|2|81.0|", "--layers 1", values=(0.75,))
    assert (baseline.claim, baseline.verdict) == (0.75, "reproduced")


def test_only_a_repair_that_changes_the_experiment_prevents_comparison():
    assert judge(TABLE, repair="experiment-changed").verdict == "not-comparable"
    assert judge(TABLE, repair="behaviour-kept").verdict == "reproduced"


@pytest.mark.parametrize(
    ("values", "verdict", "word"),
    [
        ((0.803,), "reproduced", "tolerance of 0.0081"),
        ((0.79,), "differs", "worse"),
        ((0.78, 0.79, 0.80), "reproduced", "spread"),
        ((0.95, 0.96), "differs", "better"),
        ((0.2, 0.5, 0.8), "not-comparable", "vary too much"),
    ],
)
def test_the_verdict_uses_the_tolerance_and_the_spread(values, verdict, word):
    baseline = judge(TABLE, values=values)
    assert baseline.verdict == verdict
    assert word in baseline.reason


def test_the_users_tolerance_is_used():
    assert judge(TABLE, values=(0.79,), tolerance=0.03).verdict == "reproduced"


def test_a_loss_is_a_log_probability_only_where_the_code_says_so():
    readme = "The defaults give a test logprob of ~1.5."
    assert judge(readme, name="test loss", values=(1.51,)).verdict == "reproduced"
    assert judge(readme, name="test loss", values=(1.51,), files={"train.py": "mse()"}).verdict == "no-claim"


def test_one_of_several_models_is_tied_to_its_column():
    readme = "We measure accuracy.\n# Results\n|Data|MLP|CNN|\n|-|-|-|\n|Tulips|60%|81%|\n|Marigolds|5%|6%|"
    assert judge(readme, name="convnet test acc").claim == 0.81


def test_a_converted_notebook_claims_what_it_stored():
    cell = {"cell_type": "code", "source": [], "outputs": [{"text": ["val acc 0.9\n", "test acc 0.81\n"]}]}
    files = {"demo.ipynb": json.dumps({"cells": [cell]}, indent=1)}
    baseline = judge("", command="python demo.py", files=files, added={"demo.py": b""})
    assert (baseline.claim, baseline.claim_source) == (0.81, 'demo.ipynb:10: "test acc 0.81"')
    assert judge("", command="python demo.py", files={**files, "demo.py": ""}).claim is None


def pdf(*lines):
    writer, content = PdfWriter(), BytesIO()
    page = writer.add_blank_page(600, 800)
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})}
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
    stream = ContentStream(None, writer)
    stream.set_data(
        f"BT /F 10 Tf 50 700 Td {' '.join(f'({line}) Tj 0 -14 Td' for line in lines)} ET".encode()
    )
    page.replace_contents(stream)
    writer.write(content)
    return content.getvalue()


LATEX = r"""\section{Results}
\begin{table}[t]
\begin{tabular}{l|cc}
\toprule
Method & Tulips & Marigolds \\ \midrule
Thorn \cite{x} & 75.0 & 60.0 \\ % Petal & 1.0 & 2.0 \\
Petal (ours) & $\mathbf{82.0} \pm 0.4$ &
  70.0 \\
\end{tabular}
\caption{Test accuracy (\%).}
\end{table}
"""
PDF = pdf(
    "Table 1: Classification accuracy.", "Method Tulips Marigolds", "Thorn [3] 75.0 60.0", "Petal 82.0 70.0"
)


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [("p.tex", LATEX.encode(), ":8"), ("p.pdf", PDF, ", page 1")],
    ids=["tex", "pdf"],
)
def test_the_users_paper_comes_before_the_readme(name, content, place):
    baseline = judge(TABLE, paper=(name, content))
    assert baseline.claim == 0.82
    assert baseline.claim_source.startswith(name + place)


def test_an_unreadable_paper_is_named_whatever_else_is_found():
    for readme in ("", TABLE):
        assert "p.pdf could not be read" in judge(readme, paper=("p.pdf", b"not a PDF")).reason


PIECES = [
    *"|\n\n\n#-=% (),.",
    "Tulips",
    "accuracy",
    "81.0",
    "1e999",
    "0",
    "```",
    "<table>",
    "<tr>",
    "<td>",
    "python ",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES + FORMS), max_size=30))
def test_any_readme_is_judged_and_a_claim_always_has_a_source(pieces):
    baseline = judge("".join(pieces))
    assert (baseline.claim is None) == (baseline.claim_source is None) == (baseline.verdict == "no-claim")


def test_a_claim_that_states_a_longer_schedule_is_shown_and_not_compared():
    baseline = judge("After 300 epochs, test accuracy is 81.0%.")
    assert (baseline.claim, baseline.verdict) == (0.81, "not-comparable")
    assert "epochs is 200, and 300" in baseline.reason


def test_a_model_fixed_in_the_code_picks_its_row():
    script = "class Stem18: ...\nclass Stem50: ...\n# net = Stem50()\nnet = Stem18()\n"
    readme = "|Model|Acc.|\n|-|-|\n|Stem50|85.0%|\n|Stem18|81.0%|\n|Stem18(wide)|83.0%|"
    assert judge(readme, files={"train.py": script}).claim == 0.81
