"""The rules as Prometheus, its operator and Grafana each read them."""

import re
from inspect import cleandoc
from typing import Any

from deploy.generate.rules import GROUPS, Rule

_GRAFANA_DATA_SOURCE = "prometheus"  # its uid
_GRAFANA_INTERVAL = "30s"


def for_prometheus() -> dict[str, Any]:
    groups = [{"name": name, "rules": [*map(_prometheus, rules)]} for name, rules in GROUPS.items()]
    return {"groups": groups}


def for_the_operator() -> dict[str, Any]:
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PrometheusRule",
        "metadata": {"name": "evalmon"},
        "spec": for_prometheus(),
    }


def for_grafana() -> dict[str, Any]:
    place = {"orgId": 1, "folder": "evalmon", "interval": _GRAFANA_INTERVAL}
    groups = [
        {"name": name, **place, "rules": [*map(_grafana, rules)]} for name, rules in GROUPS.items()
    ]
    return {"apiVersion": 1, "groups": groups}


def _prometheus(rule: Rule) -> dict[str, Any]:
    waits = {"for": rule.wait, "keep_firing_for": rule.linger}
    return {
        "alert": rule.name,
        "expr": cleandoc(rule.expression),
        **{key: f"{minutes}m" for key, minutes in waits.items() if minutes},
        "labels": {"severity": rule.severity},
        "annotations": _annotations(_explained(rule), value="$value"),
    }


def _explained(rule: Rule) -> Rule:
    if not rule.explanation:
        return rule
    return rule._replace(
        description=f"{rule.explanation}{{{{ else }}}}{rule.description}{{{{ end }}}}"
    )


def _grafana(rule: Rule) -> dict[str, Any]:
    query = {"expr": _with_gaps(rule), "instant": True, "range": False}
    # Prometheus fires on any series that the query returns; Grafana, only on those that are not 0.
    returned = {"type": "math", "expression": "is_number($A) || is_inf($A)"}
    return {
        "uid": re.sub(r"(?<=.)(?=[A-Z])", "-", rule.name).lower(),
        "title": rule.name,
        "condition": "B",
        "data": [_step("A", _GRAFANA_DATA_SOURCE, query), _step("B", "__expr__", returned)],
        "for": f"{rule.wait}m",
        "keepFiringFor": f"{rule.linger}m",
        "missing_series_evals_to_resolve": 1,
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": {"severity": rule.severity},
        "annotations": _annotations(rule, value="$values.A.Value"),
    }


def _with_gaps(rule: Rule) -> str:
    """Grafana leaves the state of a missing series as it is, Pending or Alerting. A NaN in its
    place is a failed condition, which ends the one and starts the other's `keepFiringFor`."""
    if not rule.linger:
        return cleandoc(rule.expression)
    nameless = f"({cleandoc(rule.expression)}) + 0"  # so that both sides have the same labels
    recent = f"last_over_time(({nameless})[{rule.linger}m:{_GRAFANA_INTERVAL}])"
    return f"{nameless}\nor NaN * {recent}"


def _step(name: str, data_source: str, model: dict[str, Any]) -> dict[str, Any]:
    return {
        "refId": name,
        "datasourceUid": data_source,
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": name, **model},
    }


def _annotations(rule: Rule, value: str) -> dict[str, str]:
    def template(text: str) -> str:
        text = re.sub(r"<value (.+?)>", lambda found: f"{{{{ {value} | {found[1]} }}}}", text)
        return re.sub(r"<(\w+)>", r"{{ $labels.\1 }}", text)

    return {
        "summary": template(rule.summary),
        "description": template(rule.description),
        "runbook": f"docs/runbook.md#{rule.name.lower()}",
    }
