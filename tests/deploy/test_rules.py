import json
import re
import subprocess

import pytest
import yaml

from deploy.generate.files import DEPLOY, generated
from deploy.generate.rules import GROUPS
from tests.deploy.rule_cases import CASES
from tests.support.needs import ROOT, program

RULES = {rule.name: rule for rules in GROUPS.values() for rule in rules}


def rules_of(groups):
    return [rule for group in groups["groups"] for rule in group["rules"]]


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def assert_passes(suite, folder):
    (file := folder / "tests.yml").write_text(json.dumps(suite))
    done = subprocess.run([program("promtool"), "test", "rules", file], capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_the_generated_files_are_current():
    stale = [name for name, text in generated().items() if (DEPLOY / name).read_text() != text]
    assert not stale, "run `make deploy`"
    dashboards = {str(file.relative_to(DEPLOY)) for file in DEPLOY.glob("grafana/dashboards/*")}
    assert dashboards <= set(generated())


def test_the_runbook_has_an_entry_for_each_rule_and_no_other():
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert headings == list(RULES)


def expected_alerts(rule, case):
    def filled(text):
        text = re.sub(r"<value .+?>", case.value, text)
        return re.sub(r"<(\w+)>", lambda found: case.labels[found[1]], text)

    if case.labels is None:
        return []
    annotations = {"summary": filled(rule.summary), "description": filled(rule.description)}
    annotations["description"] = case.description or annotations["description"]
    annotations["runbook"] = f"docs/runbook.md#{rule.name.lower()}"
    return [
        {"exp_labels": case.labels | {"severity": rule.severity}, "exp_annotations": annotations}
    ]


@pytest.mark.parametrize("name", RULES)
def test_a_rule_fires_and_stays_quiet(name, tmp_path):
    assert {case.labels is None for case in CASES[name]} == {True, False}
    tests = [
        {
            "name": case.why,
            "interval": "1m",
            "input_series": [{"series": s, "values": values} for s, values in case.series.items()],
            "alert_rule_test": [
                {
                    "eval_time": f"{case.minute}m",
                    "alertname": name,
                    "exp_alerts": expected_alerts(RULES[name], case),
                }
            ],
        }
        for case in CASES[name]
    ]
    is_long = any(case.minute > 100 for case in CASES[name])
    suite = {"rule_files": [f"{DEPLOY}/prometheus/rules.yml"], "tests": tests}
    assert_passes(suite | {"evaluation_interval": "10m" if is_long else "1m"}, tmp_path)


def test_in_grafana_a_gap_fails_the_condition_and_so_ends_a_pending_alert(tmp_path):
    rules = {rule["title"]: rule for rule in rules_of(load("grafana/alerting/evalmon.yml"))}
    assert {rule["missing_series_evals_to_resolve"] for rule in rules.values()} == {1}
    query, condition = (step["model"] for step in rules["EvalmonSourceDown"]["data"])
    assert "is_nan" not in condition["expression"]

    def is_nan(minute, *answer):
        samples = [{"labels": '{source="a"}', "value": value} for value in answer]
        expression = f"({query['expr']}) != bool ({query['expr']})"
        return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": samples}

    checks = [is_nan(0), is_nan(1, 0), is_nan(2, 1), is_nan(3, 0), is_nan(8, 1), is_nan(10)]
    series = {"series": 'evalmon_source_up{source="a"}', "values": "1 0 1 0 1+0x10"}
    lingering = [rules[name]["data"][0]["model"]["expr"] for name in RULES if RULES[name].linger]
    tests = [
        {"interval": "1m", "input_series": [series], "promql_expr_test": checks},
        {"interval": "1m", "promql_expr_test": [{"expr": each} for each in lingering]},
    ]
    assert_passes({"tests": tests}, tmp_path)


def test_the_three_forms_hold_the_same_rules():
    plain = load("prometheus/rules.yml")
    assert load("kubernetes/monitoring/prometheusrule.yaml")["spec"] == plain
    [source] = load("grafana/provisioning/datasource.yml")["datasources"]
    for_grafana = rules_of(load("grafana/alerting/evalmon.yml"))
    assert len({rule["uid"] for rule in for_grafana}) == len(RULES)
    for ours, theirs in zip(rules_of(plain), for_grafana, strict=True):
        query, condition = theirs["data"]
        assert theirs["title"] == ours["alert"] and ours["expr"] in query["model"]["expr"]
        assert theirs["keepFiringFor"] == ours.get("keep_firing_for", "0m")
        assert (theirs["for"], theirs["labels"]) == (ours.get("for", "0m"), ours["labels"])
        assert (query["datasourceUid"], condition["refId"]) == (source["uid"], theirs["condition"])
        assert re.fullmatch(r"[a-z0-9-]{1,40}", theirs["uid"])
        assert "$value " not in str(theirs["annotations"])  # in Grafana that is a long text
        assert "query" not in str(theirs["annotations"])  # and that looks nothing up
