"""The dashboard of one model's quality."""

from typing import Any

from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from deploy.generate.dashboard import INSTANCE, annotation, board, finish, variable
from deploy.generate.panels import (
    BLUE,
    DASHED,
    GREEN,
    ORANGE,
    RED,
    amounts,
    band,
    fixed,
    lines,
    marked_at,
    number,
    properties,
    shaded,
    state,
    timeline,
)
from deploy.generate.tables import COUNT, confusion, listing, roc_curve
from monitor.stats.headlines import TITLES, TOP

_MODEL = f'{INSTANCE}, model="$model"'
_WINDOW = f'{_MODEL}, window="$window"'
_CLASS = f'{_WINDOW}, class=~"$class"'

_AVERAGED = "The positive class's; with more than two classes, the mean over them."
_METRICS = {
    "roc_auc": ("ROC AUC", f"How well the scores rank: 0.5 is chance, 1 is perfect. {_AVERAGED}"),
    "mcc": ("MCC", "How well predictions agree with labels: 0 is chance, 1 is perfect."),
    "f1": ("F1", f"The harmonic mean of precision and recall. {_AVERAGED}"),
    "precision": ("Precision", f"The share of a class's predictions that were right. {_AVERAGED}"),
    "recall": ("Recall", f"The share of a class's events that were found. {_AVERAGED}"),
    "accuracy": ("Accuracy", "The share of all predictions that were right."),
}
_BAND = "The band is the 95% interval."
_STATUS = {0: ("Healthy", GREEN), 1: ("Degraded", RED)}


def build() -> Dashboard:
    of_model = 'evalmon_window_events{model="$model"}'
    classes = variable(
        "class", "Class", 'evalmon_class_support{model="$model"}', "For the panels by class."
    )
    dashboard = (
        board("quality", "evalmon: model quality", "How well one classifier does in production.")
        .with_variable(variable("model", "Model", "evalmon_window_events", "The classifier."))
        .with_variable(
            variable(
                "instance",
                "Instance",
                of_model,
                "One at a time, since AUCs cannot be averaged. For the whole, choose a fleet.",
            )
        )
        .with_variable(
            variable(
                "window",
                "Window",
                'evalmon_window_events{model="$model"}',
                "The last so many labelled events, or so much time.",
            )
        )
        .with_variable(
            classes.multi(True)
            .include_all(True)
            .all_value(".*")
            .current(VariableOption(text="All", value="$__all"))
        )
        .annotation(
            annotation(
                "Degraded",
                RED,
                f"evalmon_degraded{{{_MODEL}}} == 1",
                "{{model}} does worse than usual",
            )
        )
        .annotation(
            annotation(
                "Other alerts",
                ORANGE,
                f'ALERTS{{{_MODEL}, alertstate="firing", alertname!="EvalmonDegraded"}}',
                "{{alertname}}",
            )
        )
        .annotation(
            annotation(
                "Versions",
                BLUE,
                f"1000 * evalmon_version_began_timestamp_seconds{{{_MODEL}}}",
                "Version {{version}} began",
            ).use_value_for_time(True)
        )
    )
    rows = {
        "Against the usual range": _usual(),
        "Over time": _over_time(),
        "Classes": _classes(),
        "Scores": _scores(),
    }
    compacted = {
        "Floors": _floors(),
        "Before the labels arrive: estimates and drift": _estimates(),
        "Versions": _versions(),
        "Segments": _segments(),
        "This model on every instance": _instances(),
    }
    return finish(dashboard, _now(), rows, compacted)


def _now() -> list[Any]:
    status = state(
        "Status",
        "Degraded: AUC, balanced accuracy or a recall has fallen further than the history makes "
        "plausible. Learning: no fall could be seen yet. Withheld: many events are rejected, or "
        "seem misread.",
        f"3 * max(evalmon_results_withheld{{{_MODEL}}} == 1)\n"
        f"or max(evalmon_degraded{{{_MODEL}}})\n"
        f"or 2 * max(evalmon_alert_learning{{{_MODEL}}} == 1)",
        _STATUS | {2: ("Learning", BLUE), 3: ("Withheld", ORANGE)},
    )
    headlines = [
        number(title, description, f"evalmon_{name}{{{_WINDOW}}}").decimals(3)
        for name, (title, description) in _METRICS.items()
    ]
    events = number(
        "Events", "Labelled events in the window.", f"evalmon_window_events{{{_WINDOW}}}"
    )
    return [status, *headlines, events.unit("locale")]


def _usual() -> list[Any]:
    def against_usual(title: str, alert: str, note: str) -> Any:
        own = f'{_MODEL}, alert="{alert}", class=~"$class|"'
        nearest = f"topk(1, evalmon_alert_evidence{{{own}}} @ end())"
        parts = {"Usual": "reference", "Usual, upper end": "high", "Usual, lower end": "low"}
        return shaded(
            f"{title} and its usual range",
            "The recent value that the alerts watch, whatever the window. While the model is "
            f"healthy, 95% of such values lie in the band. {note}",
            {
                legend: f"evalmon_alert_{part}{{{own}}}\nand {nearest}"
                for legend, part in (parts | {"Now": "current"}).items()
            },
        )

    evidence = amounts(
        "Evidence of a drop",
        "Each check's fall, as a share of the fall that fires it. It fires at the dashed line.",
        {"{{alert}} {{class}}": f'evalmon_alert_evidence{{{_MODEL}, class=~"$class|"}}'},
        "none",
    )
    panels = [
        against_usual(
            "ROC AUC", "roc_auc", "Of several classes, the chosen one nearest to firing."
        ),
        against_usual("Balanced accuracy", "balanced_accuracy", "It is the mean recall."),
        marked_at(evidence, 1, RED),
    ]
    return [panel.no_value("Not watched yet") for panel in panels]


def _over_time() -> list[Any]:
    return [
        band(title, f"{description} {_BAND}", f"evalmon_{name}", _WINDOW, title)
        for name, (title, description) in _METRICS.items()
    ]


def _floors() -> list[Any]:
    legend = "{{metric}} over {{window}}"
    values = lines(
        "Metrics and their floors",
        "Each metric that has a --floor, over the floor's own span.",
        {
            legend: f"evalmon_floor_value{{{_MODEL}}}",
            f"floor of {legend}": f"evalmon_floor{{{_MODEL}}}",
        },
        width=14,
    )
    values.decimals(3).override_by_query("B", properties(custom_lineStyle=DASHED))
    states = timeline(
        "Below the floor",
        "There is a gap while the metric is undefined.",
        legend,
        f"evalmon_below_floor{{{_MODEL}}}",
        {0: ("Holds", GREEN), 1: ("Below", RED)},
        width=10,
    )
    return [panel.no_value("Needs --floor") for panel in (values, states)]


def _classes() -> list[Any]:
    cells = f"max by (actual, predicted) (evalmon_confusion_events{{{_WINDOW}}})"
    shown = {name: _METRICS[name][0] for name in ("roc_auc", "f1", "recall", "precision")}
    columns = {"Events": "support"} | {title: name for name, title in shown.items()}
    over_time = [
        lines(
            f"{shown[name]} by class",
            "Each class against the rest.",
            {"{{class}}": f"evalmon_class_{name}{{{_CLASS}}}"},
        ).decimals(3)
        for name in ("roc_auc", "f1", "recall")
    ]
    return [
        roc_curve(
            "ROC curve",
            f"The window's curve now, through fixed false positive rates. {_AVERAGED}",
            f"max by (fpr) (evalmon_roc_tpr{{{_WINDOW}}})",
            (9, 13),
        ),
        confusion(
            "Confusion matrix, as a share of each true class",
            "A row shows what a true class was taken for, so the diagonal is its recall. Past 30 "
            "classes, only the 1,000 largest cells are known.",
            f"{cells}\n/ on (actual) group_left () (sum by (actual) ({cells}) > 0)",
            (15, 13),
        )
        .unit("percentunit")
        .decimals(1)
        .max(1),
        *over_time,
        listing(
            "Each class now",
            "Each class against the rest. An empty cell is undefined. Click a heading to sort.",
            ("class", "Class"),
            {title: f"evalmon_class_{name}{{{_CLASS}}}" for title, name in columns.items()},
            (9, 13),
        ).override_by_name("Events", COUNT),
        confusion(
            "Confusion matrix, in events",
            "Rows are true classes, columns are predictions. With weights, a cell is their sum.",
            cells,
            (15, 13),
        ).unit("locale"),
    ]


def _scores() -> list[Any]:
    thresholds = lines(
        "Best and current threshold",
        "The thresholds that would have given this window its highest MCC and F1. They wander in a "
        "small window: move yours only if the next panel shows a lasting gain. They are rounded "
        "here: Inspect has every digit.",
        {
            "Current": f"evalmon_threshold{{{_MODEL}}}",
            "Best for MCC": f"evalmon_best_threshold_mcc{{{_WINDOW}}}",
            "Best for F1": f"evalmon_best_threshold_f1{{{_WINDOW}}}",
        },
    ).no_value("Only for two classes")
    gain = lines(
        "What the best threshold would gain",
        "MCC and F1 as they are, and dashed at the best threshold. A wide gap while AUC holds "
        "means that the scores have shifted.",
        {
            "MCC": f"evalmon_mcc{{{_WINDOW}}}",
            "Best MCC": f"evalmon_best_mcc{{{_WINDOW}}}",
            "F1": f"evalmon_f1{{{_WINDOW}}}",
            "Best F1": f"evalmon_best_f1{{{_WINDOW}}}",
        },
    )
    thresholds.override_by_name("Current", properties(color=fixed(GREEN)))
    for name, color in (("MCC", BLUE), ("F1", ORANGE)):
        best = properties(color=fixed(color), custom_lineStyle=DASHED, custom_lineWidth=1)
        thresholds.override_by_name(f"Best for {name}", best)
        gain.override_by_name(name, properties(color=fixed(color)))
        gain.override_by_name(f"Best {name}", best)
    names = {"Log loss": "log_loss", "Brier score": "brier", "Calibration error": "ece"}
    calibration = lines(
        "Calibration",
        "How far the scores are from true probabilities. Lower is better.",
        {title: f"evalmon_{name}{{{_WINDOW}}}" for title, name in names.items()},
    )
    return [
        thresholds.decimals(3),
        gain.decimals(3),
        calibration.min(0).decimals(3).no_value("Only for probabilities and logits"),
    ]


def _estimates() -> list[Any]:
    bands = [
        band(
            f"Estimated {_METRICS[name][0]}",
            "What the scores of predictions without a label lead one to expect. It cannot see a "
            f"change in how labels depend on inputs. {_BAND}",
            f"evalmon_estimated_{name}",
            _WINDOW,
            "Estimated",
            beside={"Measured": f"evalmon_{name}{{{_WINDOW}}}"},
        )
        for name in TOP
    ]
    gap = lines(
        "Measured less estimated",
        "On the events whose labels have come. A gap that lasts means that labels depend on inputs "
        "in a new way, and that the estimates cannot be trusted.",
        {"{{metric}}": f"evalmon_estimate_gap{{{_WINDOW}}}"},
    )
    drift = amounts(
        "Drift from the reference",
        "How far the scores and the mix of predicted classes have moved: 0 is not at all, 1 is "
        "wholly. Drift alone is no harm.",
        {
            "Scores": f"evalmon_score_drift{{{_WINDOW}}}",
            "Predicted classes": f"evalmon_prediction_drift{{{_WINDOW}}}",
        },
        "none",
    )
    events = amounts(
        "Predictions behind the estimates",
        "The window's predictions that came without a label.",
        {"Predictions": f"evalmon_estimated_window_events{{{_WINDOW}}}"},
        "short",
    )
    panels = [*bands, marked_at(gap, 0).decimals(3), drift.axis_soft_max(0.2), events]
    return [panel.no_value("Needs --estimate, and unlabelled predictions") for panel in panels]


def _versions() -> list[Any]:
    now = _each_now(
        "Each version now",
        "Each has windows of its own, so one of events reaches further back for a canary.",
        "version",
        f"evalmon_version_%s{{{_WINDOW}}}",
    )
    over_time = [
        _beside_the_model(
            name,
            "by version",
            "Each recent version, and the whole model.",
            {"{{version}}": f"evalmon_version_{name}{{{_WINDOW}}}"},
        )
        for name in ("roc_auc", "mcc")
    ]
    return [now.no_value("n/a"), *over_time]


def _segments() -> list[Any]:
    evidence = f"evalmon_worst_segment_evidence{{{_WINDOW}}}"
    columns = {"Evidence": evidence} | {
        title: f"evalmon_segment_{name}{{{_WINDOW}}} and {evidence}"
        for title, name in (("Events", "window_events"), ("ROC AUC", "roc_auc"), ("MCC", "mcc"))
    }
    worst = listing(
        "Worst segments",
        "Ranked by the evidence that a segment does worse than the rest, so that a small one does "
        "not top the list by chance. From 1 up, chance is an unlikely cause.",
        ("name", "Segment"),
        {
            title: f'label_join({each}, "name", " = ", "segment", "value")'
            for title, each in columns.items()
        },
        (10, 8),
        largest_first="Evidence",
    )
    over_time = [
        _beside_the_model(
            name,
            "of the worst segments",
            "The five that are worst at the end of the time range, and the whole model.",
            {
                "{{segment}} = {{value}}": f"evalmon_segment_{name}{{{_WINDOW}}}\n"
                f"and topk(5, {evidence} @ end())",
            },
        )
        for name in ("roc_auc", "mcc")
    ]
    worst.override_by_name("Events", COUNT).override_by_name("Evidence", properties(decimals=1))
    return [worst.no_value("n/a"), *over_time]


def _instances() -> list[Any]:
    everywhere = 'model="$model", window="$window"'
    return [
        _each_now(
            "Each instance now",
            "The mean of these is not the model's AUC. A fleet's row is: it pools the events.",
            "instance",
            f"evalmon_%s{{{everywhere}}}",
        ).override_by_name("Instance", properties(custom_width=220)),
        lines(
            "ROC AUC by instance",
            "One line apart from the others points to a pod, not to the model.",
            {"{{instance}}": f"evalmon_roc_auc{{{everywhere}}}"},
            width=7,
        ).decimals(3),
        timeline(
            "Status by instance",
            "Each has a history of its own. A fleet's is of the pooled events.",
            "{{instance}}",
            'evalmon_degraded{model="$model"}',
            _STATUS,
            width=7,
        ),
    ]


def _each_now(title: str, description: str, label: str, series: str) -> Any:
    """The headline metrics, in a row for each value of `label`. `series` has %s for a metric."""
    columns = {"Events": "window_events"} | {TITLES[name]: name for name in TOP}
    queries = {heading: series % name for heading, name in columns.items()}
    table = listing(title, description, (label, label.title()), queries, (10, 8))
    return table.override_by_name("Events", COUNT)


def _beside_the_model(name: str, whose: str, description: str, series: dict[str, str]) -> Any:
    whole = {"Whole model": f"evalmon_{name}{{{_WINDOW}}}"}
    panel = lines(f"{_METRICS[name][0]} {whose}", description, series | whole, width=7)
    dashed = properties(color=fixed("text"), custom_lineStyle=DASHED)
    return panel.decimals(3).override_by_name("Whole model", dashed)
