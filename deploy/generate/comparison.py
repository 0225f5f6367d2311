"""The dashboard of two models that score the same events."""

from typing import Any

from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.generate.dashboard import INSTANCE, board, finish, variable
from deploy.generate.panels import (
    BLUE,
    GREY,
    ORANGE,
    band,
    fixed,
    lines,
    marked_at,
    number,
    properties,
    state,
)
from deploy.generate.tables import listing
from monitor.stats.headlines import OVERALL, TITLES

_WINDOW = f'{INSTANCE}, window="$window"'
_PAIR = f'{_WINDOW}, a="$a", b="$b"'
_METRICS = {name: TITLES[name] for name in OVERALL}
_VERDICTS = {
    1: ("A is better", BLUE),
    0: ("No clear difference", GREY),
    -1: ("B is better", ORANGE),
}


def build() -> Dashboard:
    pairs = "evalmon_comparison_events"
    dashboard = board(
        "comparison", "evalmon: champion and challenger", "Two models, from `serve --compare A,B`."
    )
    for choice in (
        variable("a", "Model A", pairs, "The first model of --compare."),
        variable("b", "Model B", f'{pairs}{{a="$a"}}', "The second model of --compare."),
        variable("instance", "Instance", f'{pairs}{{a="$a", b="$b"}}', "The sidecar."),
        variable("window", "Window", f'{pairs}{{a="$a", b="$b"}}', "The events."),
    ):
        dashboard.with_variable(choice)

    top, differences, both = [], [], []
    for name, title in _METRICS.items():
        labels = f'{_PAIR}, metric="{name}"'
        top.append(
            state(
                title,
                "A model is better when the 95% interval of the difference leaves out 0. Decide at "
                "a time chosen beforehand: watched for long, any interval strays now and then.",
                f"(evalmon_comparison_low{{{labels}}} > bool 0)\n"
                f"- (evalmon_comparison_high{{{labels}}} < bool 0)",
                _VERDICTS,
                width=5,
            )
        )
        difference = band(
            f"{title}: A less B",
            "Above the dashed line, $a is better; below it, $b. The band is the 95% interval.",
            "evalmon_comparison",
            labels,
            "A less B",
            middle="_difference",
            width=6,
        )
        differences.append(marked_at(difference, 0))
        own = {side.upper(): f'evalmon_{name}{{{_WINDOW}, model="${side}"}}' for side in "ab"}
        both.append(
            lines(title, "A is $a and B is $b, each on all of its own events.", own, width=6)
            .decimals(3)
            .override_by_name("A", properties(color=fixed(BLUE)))
            .override_by_name("B", properties(color=fixed(ORANGE)))
        )
    events = number("Events", "The events that are compared.", f"{pairs}{{{_PAIR}}}", width=4)
    columns = {
        "A less B": "difference",
        "Lower end (95%)": "low",
        "Upper end (95%)": "high",
        "p": "p",
    }
    tests = listing(
        "The tests now",
        "p is the chance of a difference this large between two models that are equally good.",
        ("metric", "Metric"),
        {title: f"evalmon_comparison_{name}{{{_PAIR}}}" for title, name in columns.items()},
        (24, 7),
    ).decimals(4)
    rows: dict[str, list[Any]] = {"The difference": [*differences, tests], "Each model": both}
    return finish(dashboard, [*top, events.unit("locale")], rows)
