"""What the dashboards share: their frame, variables and annotations."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")

# One instance at a time, since AUCs cannot be averaged; and backfilled history, which has none.
INSTANCE = "instance=~`${instance:regex}|`"


def board(name: str, title: str, description: str) -> build.Dashboard:
    others = build.DashboardLink("evalmon").type(model.DashboardLinkType.DASHBOARDS)
    return (
        build.Dashboard(title)
        .uid(f"evalmon-{name}")
        .description(description)
        .tags(["evalmon"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.tags(["evalmon"]).keep_time(True).include_vars(True))
        .with_variable(
            build.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
    )


def variable(name: str, label: str, series: str, description: str) -> build.QueryVariable:
    """Chooses among the values of the label `name`. `series` must not hold INSTANCE: with "Use
    series endpoint", Grafana parses it, and knows no backticks."""
    return (
        build.QueryVariable(name)
        .label(label)
        .description(description)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_ASC)
    )


def annotation(name: str, color: str, expression: str, title: str) -> build.AnnotationQuery:
    return (
        build.AnnotationQuery()
        .name(name)
        .datasource(SOURCE)
        .icon_color(color)
        .expr(expression)
        .title_format(title)
        .step("10s")
    )


def finish(
    dashboard: build.Dashboard,
    top: Sequence[Any],
    rows: Mapping[str, Sequence[Any]],
    compacted: Mapping[str, Sequence[Any]] | None = None,
) -> model.Dashboard:
    """Lays the panels out. The folded rows are for features that not everyone uses."""
    ids = count(1)
    for panel in top:
        dashboard.with_panel(panel.id(next(ids)))
    for title, panels in rows.items():
        dashboard.with_row(build.Row(title).id(next(ids)))
        for panel in panels:
            dashboard.with_panel(panel.id(next(ids)))
    for title, panels in (compacted or {}).items():
        row = build.Row(title).id(next(ids)).collapsed(True)
        for panel in panels:
            row.with_panel(panel.id(next(ids)))
        dashboard.with_row(row)
    built = dashboard.build()
    for control in (*(built.links or ()), *(built.annotations.list_val or ())):
        control.placement = None  # the builder's default hides it in a menu
    return built
