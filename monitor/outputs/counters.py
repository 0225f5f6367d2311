"""What an operator needs of the engine besides its results, as Prometheus metric families."""

from prometheus_client.utils import floatToGoString

from monitor.engine.evaluator import LiveResults
from monitor.engine.join.counts import JoinCounts
from monitor.outputs.exposition import Families
from monitor.units import SECOND


def add_counters(families: Families, current: LiveResults) -> None:
    counters, join = current.counters, current.counters.join
    seen = dict.fromkeys(counters.last_arrival, 0)
    seen |= {result["model"]: result["seen"] for result in current.results if not result["segment"]}
    by_model = {
        "events": ("Labelled events", seen),
        "unlabelled_events": ("Predictions with neither a label nor an id", counters.unlabelled),
        "late_events": ("Events too old for every time window", counters.late),
        "pooled_segment_events": ("Events past the limit of segment values", counters.pooled),
        "expired_predictions": ("Predictions whose label never came", join.expired),
        "corrected_labels": ("Labels that changed an earlier one", join.corrected),
        "reused_ids": ("Predictions with the id of a different, earlier one", join.reused),
        "defaulted_predictions": ("Predictions that matured without a label", join.defaulted),
        "unobservable_predictions": (
            "Predictions that --default-unless left out",
            join.unobservable,
        ),
        "failed_evaluations": ("Windows that evalmon failed to evaluate", current.failures),
    }
    for name, (help, counts) in by_model.items():
        families.counter(name, help, "model", dict.fromkeys(seen, 0) | counts)
    families.counter("rejected_events", "Events turned away", "reason", counters.rejected)
    families.gauge("window_bytes", "Memory that the windows hold", {}, current.memory)
    _add_labels(families, join)

    for model, events in sorted(seen.items()):
        arrival, label = counters.last_arrival.get(model), counters.last_label.get(model)
        gauges = {
            "last_event_timestamp_seconds": (
                "When the last prediction came",
                arrival and arrival / SECOND,
            ),
            "last_label_timestamp_seconds": (
                "When the last label found its prediction",
                label and label / SECOND,
            ),
            "waiting_predictions": ("Predictions that wait for a label", join.waiting[model]),
            "label_coverage": (
                "Share of all predictions that have a label",
                counters.coverage(model, events),
            ),
            "unobservable_share": (
                "Share of all predictions that --default-unless left out",
                counters.unobservable_share(model, events),
            ),
        }
        for name, (help, value) in gauges.items():
            families.gauge(name, help, {"model": model}, value)
    for model in sorted({*seen, *counters.scores}):
        help = "1 while results are withheld because many events are rejected, or seem misread"
        families.gauge("results_withheld", help, {"model": model}, bool(counters.withheld(model)))


def _add_labels(families: Families, join: JoinCounts) -> None:
    help = "Labels that wait for a prediction"
    families.gauge("waiting_labels", help, {}, join.waiting_labels.total())
    for name, help, counts in (
        ("expired_labels", "Labels whose prediction never came", join.expired_labels),
        ("evicted_halves", "Waiting predictions and labels dropped at limits.state", join.evicted),
        ("repeated_halves", "Predictions and labels that had come before", join.repeated),
        ("ignored_labels", "Labels dated before another of their id, which stands", join.ignored),
        ("damaged_records", "Stored predictions and labels that failed a checksum", join.damaged),
    ):
        families.family(name, help, "counter").add_sample(
            f"evalmon_{name}_total", {}, counts.total()
        )
    for model, seconds in sorted(join.delay_seconds.items()):
        family = families.family("label_delay_seconds", "From prediction to label", "histogram")
        buckets = list(join.histogram(model))
        for bound, count in buckets:
            labels = {"model": model, "le": floatToGoString(bound)}  # type: ignore[no-untyped-call]
            family.add_sample(f"{family.name}_bucket", labels, count)
        family.add_sample(f"{family.name}_count", {"model": model}, buckets[-1][1])
        family.add_sample(f"{family.name}_sum", {"model": model}, seconds)
