import json
import re
from pathlib import Path

import duckdb
import pytest

from knockout.eventstore.codec import unwrap
from knockout.eventstore.projections.study import Study

pytestmark = pytest.mark.xdist_group("audit")
DOCS = (Path(__file__).parents[2] / "docs/audit.md").read_text()


@pytest.fixture
def rows(finished, cli):
    def read(*flags):
        done = cli("log", finished.path, "--json", *flags)
        assert done.exit_code == 0, done.output
        return [json.loads(line) for line in done.stdout.splitlines()]

    return read


@pytest.fixture
def leader(finished):
    return finished.result["findings"][0]


def test_why_a_component_gives_causes_scores_diff_evidence_and_output(finished, leader, cli):
    told = cli("why", finished.path, leader["id"]).stdout
    assert told.startswith(f"{leader['component']}, train.py:{leader['line']}: needed")
    assert re.search(r"event 1 +The user asked.*chose `python train.py`.*Repair:.*coder wrote", told, re.S)
    assert f"{leader['id']} (chosen)" in told
    assert "-        h = torch.relu(self.hidden(x))" in told
    for seed, value in leader["operators"][0]["values"].items():
        assert re.search(
            rf"^  {seed} +{value:g} +{finished.result['baseline']['values'][seed]:g} ", told, re.M
        )
    assert "[bold]done[/bold]\n  | test accuracy:" in told
    assert not re.search("[\x1b\x07]", told)


def test_a_component_answers_to_any_of_its_names(finished, leader, cli):
    names = [leader["component"].upper(), "relu", "Relu_Act", f"train.py:{leader['line']}", leader["patch"]]
    told = {cli("why", finished.path, *name.split()).stdout for name in names}
    assert told == {cli("why", finished.path, leader["id"]).stdout}


def test_an_unclear_name_lists_choices_that_each_work(finished, leader, cli):
    for typed, words in (("train.py", "could mean"), ("seed 0", "could mean"), ("droput", "Did you mean")):
        done = cli("why", finished.path, typed)
        assert (done.exit_code, words in done.stderr) == (2, True), done.output
        handles = re.findall(r"^  (.+?)  ", done.stderr, re.M)
        assert handles
        assert {cli("why", finished.path, handle).exit_code for handle in handles} == {0}
    assert leader["id"] in cli("why", finished.path).stdout
    assert cli("why", finished.path, "99999").exit_code == 2


def test_why_a_run_by_seed_or_by_id(finished, leader, cli):
    trials = Study.fold(finished.events).bandit.trials
    run = next(key for key, each in trials.items() if each.patch == leader["id"])
    told = cli("why", finished.path, "relu", "seed", "0").stdout
    assert told.startswith(f"Run {run}")
    assert told == cli("why", finished.path, run[:8]).stdout


def test_why_a_repair_shows_the_failure_and_its_own_diff(finished, cli):
    told = cli("why", finished.path, "repair").stdout
    assert finished.result["repairs"][0]["reason"] in told
    assert "It was kept." in told
    assert "-net = Net().cuda()" in told
    assert re.search(r"\| \w*Error", told)


def test_every_kind_of_event_and_the_baseline_are_explained(finished, cli):
    for event in {event.type: event for event in finished.events}.values():
        told = cli("why", finished.path, f"#{event.seq}").stdout
        assert told.startswith(f"Event {event.seq} is {event.type}")
        assert "The user asked" in told
    assert "by seed, for baseline" in cli("why", finished.path, "baseline").stdout


def test_filters_combine(finished, leader, rows, cli):
    assert [row["hash"] for row in rows()] == [event.hash for event in finished.events]
    assert [row["seq"] for row in rows("--since", 4, "--until", 6)] == [4, 5, 6]
    chosen = rows("--type", "runrequested", "--service", "Sampler", "--about", "relu")
    assert [row["body"]["patch"] for row in chosen] == [leader["id"]] * (1 + leader["runs"])
    assert chosen[0]["body"]["purpose"] == "smoke"
    mistyped = cli("log", finished.path, "--type", "RunDone")
    assert (mistyped.exit_code, "RunFinished" in mistyped.stderr) == (2, True)


def test_a_damaged_log_can_still_be_listed(finished, copy, cli):
    request = next(event for event in finished.events if event.type == "RunRequested")
    with duckdb.connect(copy / "events.duckdb") as database:
        database.execute("DELETE FROM events WHERE seq = ?", [request.seq])
    assert len(cli("log", copy).stdout.splitlines()) == len(finished.events) - 1
    assert cli("why", copy, "baseline").exit_code == 1


def test_the_views_agree_with_the_projections(finished, rows):
    study, result = Study.fold(finished.events), finished.result
    assert [row["run"] for row in rows("--sql", "FROM runs")] == list(study.runs)
    assert {row["run"]: row["value"] for row in rows("--sql", "FROM runs WHERE evidence")} == {
        run: trial.value for run, trial in study.bandit.trials.items()
    }
    assert [(r["id"], r["effect"], [r["low"], r["high"]]) for r in rows("--sql", "FROM findings")] == [
        (each["id"], each["effect"], each["interval"]) for each in result["findings"]
    ]
    assert rows("--sql", "SELECT rule, kind, reason FROM repairs WHERE kept") == result["repairs"]
    assert {row["id"] for row in rows("--sql", "FROM patches")} == set(study.graph.patches)
    assert {row["id"] for row in rows("--sql", "FROM components")} == set(study.graph.components)
    assert {row["run"]: row["score"] for row in rows("--sql", "FROM scores WHERE chosen")} == {
        key: run.request.scores[run.request.patch] for key, run in study.runs.items() if run.request.scores
    }


def test_the_docs_list_each_view_s_columns_and_their_queries_run(rows):
    documented = {
        view: re.findall(r"`(\w+)`", columns)
        for view, columns in re.findall(r"^\| `(\w+)` \| [^|]+ \| (.+) \|$", DOCS, re.M)
    }
    views = [row["name"] for row in rows("--sql", "SHOW TABLES")]
    assert documented == {v: [c["column_name"] for c in rows("--sql", f"DESCRIBE {v}")] for v in views}
    queries = re.findall(r'--sql "(.+?)"', DOCS, re.S)
    assert queries
    assert all(rows("--sql", query) for query in queries)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM events",
        "SELECT 1; DROP TABLE events",
        "COPY events TO '{folder}/out.csv'",
        "ATTACH '{folder}/new.duckdb'",
        "SET enable_external_access = true",
        "SELECT content FROM read_text('{folder}/private.txt')",
        "SELECT * FROM glob('{folder}/*')",
        "SELECT nonsense FROM runs",
        "",
    ],
)
def test_sql_only_reads_and_only_the_snapshot(finished, cli, tmp_path, query):
    (tmp_path / "private.txt").write_text("not for queries")
    done = cli("log", finished.path, "--sql", query.format(folder=tmp_path))
    assert (done.exit_code, done.stdout) == (2, "")
    assert [path.name for path in tmp_path.iterdir()] == ["private.txt"]


def test_sql_prints_a_table(finished, cli):
    done = cli("log", finished.path, "--sql", "SELECT 1 AS a, NULL AS b, chr(27) || '[2Jx' AS c;")
    assert done.stdout == "a  b  c\n1     x\n"


def test_diff_names_what_changed_and_nothing_else(finished, leader, forge, edited, cli):
    same = cli("diff", finished.path, finished.path).stdout
    assert "Nothing in settings" in same
    assert "Components that differ: 0 of" in same

    events, ranked = list(finished.events), [e for e in finished.events if e.type == "Ranked"][-1]
    findings = [leader | {"verdict": "negligible", "effect": 0.0, "interval": [-0.1, 0.1]}]
    events[ranked.seq - 1] = edited(ranked, findings=findings)
    events[0] = edited(events[0], settings=json.loads(bytes(events[0].body))["settings"] | {"top": 2})
    told = cli("diff", finished.path, forge(events)).stdout
    assert re.search(r"top +5 +2", told)
    assert re.search(
        rf"{leader['component']} .* needed .* negligible +another verdict, intervals apart", told
    )
    assert told.count("only in A") == len(finished.result["findings"]) - 1


def test_diff_shows_how_the_source_changed(finished, forge, edited, cli):
    repaired = next(unwrap(event) for event in finished.events if event.type == "Repaired")
    source = json.loads(bytes(finished.events[0].body))["source"] | {"revision": repaired.recipe.revision}
    told = cli("diff", finished.path, forge([edited(finished.events[0], source=source)])).stdout
    assert "-net = Net().cuda()" in told
