"""A whole study of a small PyTorch project in which every answer is known beforehand."""

import subprocess

import pytest
from support import project, study

pytestmark = pytest.mark.xdist_group("planted truth")

# The label is the sign of a sum of four features, of falling weight. The first comes through the stem, the
# second through either of two branches, the third through `major`, and the fourth through `minor`.
FILES = {
    "model.py": """
        import torch
        import torch.nn.functional as F
        from torch import nn


        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                torch.manual_seed(0)
                self.stem = nn.Linear(1, 4)
                self.left = nn.Linear(1, 4)
                self.right = nn.Linear(1, 4)
                self.major = nn.Linear(1, 4)
                self.minor = nn.Linear(1, 4)
                self.decoder = nn.Linear(4, 4)
                self.head = nn.Linear(4, 2)

            def forward(self, x):
                h = self.stem(x[:, :1])
                h = h + self.left(x[:, 1:2]) + self.right(x[:, 1:2])
                h += self.major(x[:, 2:3])
                h += self.minor(x[:, 3:])
                return F.log_softmax(self.head(h), dim=1)
    """,
    "train.py": """
        import torch
        import torch.nn.functional as F
        from model import Net

        net = Net()
        x = torch.randn(21000, 4)
        y = (x @ torch.tensor([1.0, 0.8, 0.6, 0.25]) > 0).long()
        optimizer = torch.optim.Adam(net.parameters(), lr=0.1)
        for step in range(60):
            out = net(x[:1000])
            direction_loss = (torch.sign(out[:, 1] - out[:, 0]) - (2 * y[:1000] - 1)).pow(2).mean()
            loss = F.nll_loss(out, y[:1000]) + 0.1 * direction_loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        right = (net(x).argmax(1) == y).float()
        print(f"validation accuracy: {100 * right[1000:11000].mean():.2f}")
        print(f"test accuracy: {100 * right[11000:].mean():.2f}")
    """,
}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return project(tmp_path_factory.mktemp("planted") / "repo", FILES)


@pytest.fixture(scope="module")
def ended(repo, torch_python):
    flags = ("--nats", "none", "--jobs", 1, "--tolerance", 1.5, "--budget", 60)
    ended = study("run", repo, repo.parent / "out", *flags, python=torch_python)
    assert ended.status == 0, ended.stderr
    return ended


@pytest.fixture(scope="module")
def findings(ended):
    return {each["component"]: each for each in ended.result["findings"]}


def test_the_order_is_the_planted_one(findings):
    major, minor = findings["major term"], findings["minor term"]
    assert list(findings)[:3] == ["h term", "major term", "minor term"]
    assert (major["verdict"], minor["verdict"]) == ("needed", "needed")
    # The accuracy lost is the angle whose sine is the feature's share of the weight, over pi.
    assert (major["effect"], minor["effect"]) == pytest.approx((-13.7, -5.6), abs=1.2)


def test_a_finding_has_its_other_metrics_and_its_cost(findings):
    major = findings["major term"]
    assert major["metrics"] == {"validation accuracy": pytest.approx(major["effect"], abs=1)}
    assert major["parameters"] == 8
    assert major["seconds"] is not None


def test_a_leader_gets_a_second_operator(findings):
    first, second = findings["major term"]["operators"]
    assert (first["operator"], second["operator"]) == ("drop-term", "mean-part")
    assert second["values"]["0"] == pytest.approx(first["values"]["0"], abs=1)


def test_a_dead_module_costs_no_run(findings):
    assert (findings["unused decoder"]["verdict"], findings["unused decoder"]["runs"]) == ("inert", 0)


def test_a_loss_term_without_a_gradient_is_settled_by_its_smoke_test(findings):
    assert (findings["direction loss"]["verdict"], findings["direction loss"]["runs"]) == ("inert", 0)


def test_two_branches_are_negligible_alone_and_redundant_together(ended, findings):
    assert (findings["left term"]["verdict"], findings["right term"]["verdict"]) == ("negligible",) * 2
    (pair,) = ended.result["interactions"]
    assert (set(pair["components"]), pair["verdict"]) == ({"left term", "right term"}, "redundant")
    assert pair["effect"] == pytest.approx(-18.8, abs=2)


def test_the_slim_model_keeps_one_of_the_two_and_holds(ended, repo):
    slim = ended.result["slim_model"]
    assert slim["removed"] in (["direction loss", "left term"], ["direction loss", "right term"])
    assert (slim["holds"], slim["parameters_saved"]) == (True, 8)
    subprocess.run(["git", "apply", "--check", ended.folder / slim["patch"]], cwd=repo, check=True)
    assert ended.result["runs"] <= 60


def test_seeds_differ_although_the_constructor_reseeds(ended):
    values = list(ended.result["baseline"]["values"].values())
    assert len(set(values)) > len(values) / 2


def test_log_softmax_before_nll_loss_is_no_finding(findings):
    assert not [each for each in findings.values() if "softmax" in each["change"] + each["component"]]
