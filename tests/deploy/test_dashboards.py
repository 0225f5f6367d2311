"""The dashboards on a real Prometheus, which scrapes two real sidecars and their fleet."""

import json
import re
import signal
import time
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from tests.deploy.viewer import DEPLOY, Viewer, load, panels_of
from tests.support.kafka import Cluster
from tests.support.processes import Sidecar, eventually, prometheus

NAMES = ("quality", "comparison", "health")
BUSY, OTHER, FLEET = range(3)
PETS = ["cat", "dog", "fox"]


def scored(model, label, gap, seed, **more):
    noise = np.random.default_rng(seed).normal(size=len(label))
    scores = 1 / (1 + np.exp(-noise - gap * (label - 0.5)))
    return [
        {"model": model, "label": int(truth), "score": score, "country": "ABC"[row % 3], **more}
        for row, (truth, score) in enumerate(zip(label, scores, strict=True))
    ]


def pets(count):
    random = np.random.default_rng(0)
    label = random.integers(3, size=count)
    odds = np.exp(random.normal(size=(count, 3)) + np.eye(3)[label] * [1, 2, 3])
    return [
        {"model": "pets", "label": PETS[truth], "scores": dict(zip(PETS, row, strict=True))}
        for truth, row in zip(label, odds / odds.sum(axis=1, keepdims=True), strict=True)
    ]


def auc(events):
    return roc_auc_score([e["label"] for e in events], [e["score"] for e in events])


def feed(busy, other):
    """Uses every feature that has a panel. Returns each sidecar's labelled events of `fraud`."""
    label = np.arange(1200) % 4 == 0
    good, worse = scored("fraud", label, 3, seed=1), scored("fraud", label, 0, seed=2)
    good = [event | {"model_version": "v1"} for event in good]
    paired = scored("fraud", label, 3, 3, model_version="v2"), scored("rival", label, 1, seed=4)
    for events in (good, pets(600), [{"model": "fraud", "label": 1, "score": "high"}]):
        busy.post(events)
    busy.post([e | {"id": n, "label": None} for own in paired for n, e in enumerate(own)])
    busy.post([{"id": n, "label": int(truth)} for n, truth in enumerate(label)])
    busy.post([event | {"label": None} for event in good])
    busy.post(scored("spam", np.tile(label, 2), 3, seed=5, country="A"))  # a segment's reference
    for events in (good, worse):
        other.post(events)
    return good + paired[0], good + worse


def impatient_rules():
    """The rules with no waits; a model's own floor; a series with no instance, as backfilled."""
    groups = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
    rules = [rule | {"for": "0s"} for group in groups for rule in group["rules"]]
    floor = {"record": "evalmon:roc_auc:floor", "expr": "0.999", "labels": {"model": "fraud"}}
    buffer = {"record": "evalmon_mcc", "expr": "0.7", "labels": {"model": "old", "window": "1h"}}
    return [floor, buffer, *rules]


def settled(query):
    """A moment of the past at which all was well, so that no later scrape can disturb a test."""
    moment = int(time.time()) - 2
    conditions = (
        "count(up == 1 and on (instance) count_over_time(evalmon_build_info[1m]) > 2) == 3",
        "sum(evalmon_fleet_member_up) + sum(evalmon_fleet_partition_owners) == 4",
        "count(evalmon_source_lag_messages) == 3",
        'count(ALERTS{alertname="EvalmonLowAuc"}) >= 3',
        'count(ALERTS{alertname="EvalmonManyRejections"}) == 2',  # the sidecar's and the fleet's
        'absent(ALERTS{alertname=~"Evalmon(Down|MemberDown|PartitionUnowned)"})',
    )
    return all(query(condition, time=moment) for condition in conditions) and moment


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    (folder / "log.jsonl").touch()
    (folder / "pair.yaml").write_text("compare: fraud,rival")
    (folder / "rules.yml").write_text(
        json.dumps({"groups": [{"name": "all", "rules": impatient_rules()}]})
    )
    with ExitStack() as stack:

        def start(name, *arguments, **options):
            (folder / name).mkdir()
            started = Sidecar(folder / name, *arguments, **options)
            stack.callback(started.stop, signal.SIGKILL)
            return started

        kafka = stack.enter_context(Cluster())
        shared = [kafka.url(kafka.topic(2)), "--window", "1h", "--reference", "1000"]
        features = ["--segment", "country", "--alert-segments", "--estimate"]
        features += ["--config", folder / "pair.yaml", "--floor", "roc_auc=0.999@7d"]
        busy = start("busy", folder / "log.jsonl", *shared, "--kafka-replica", "0/2", *features)
        other = start("other", *shared, "--kafka-replica", "1/2")
        events = feed(busy, other)
        fleet = start("fleet", busy.url, other.url, "--fleet-every", "1s", command="fleet")
        targets = [each.url.removeprefix("http://") for each in (busy, other, fleet)]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "evalmon", "static_configs": [{"targets": targets}]}],
        }
        query = stack.enter_context(prometheus(folder, config))
        eventually(lambda: len(query("count_over_time(evalmon_build_info[1m]) > 1")) == 3)
        busy.post([{"model": "fraud", "label": 1, "score": "high"}] * 100)  # for rates to rise

        then = partial(query, time=eventually(lambda: settled(query)))
        other.stop(signal.SIGKILL)

        def view(name, instance=BUSY, **chosen):
            usual = {"model": "fraud", "window": "1h", "a": "fraud", "b": "rival"}
            return Viewer(then, name, instance=targets[instance], **usual | chosen)

        yield SimpleNamespace(then=then, now=query, view=view, targets=targets, events=events)


def empty(viewer, panels):
    return [t["expr"] for panel in panels for t in panel["targets"] if not viewer.series(t)]


@pytest.mark.parametrize("name", NAMES)
def test_every_query_returns_data(live, name):
    own, of_fleet = [], []
    for panel in panels_of(load(name)):
        (of_fleet if "evalmon_fleet" in panel["targets"][0]["expr"] else own).append(panel)

    assert empty(live.view(name), own) + empty(live.view(name, FLEET), of_fleet) == []


@pytest.mark.parametrize("name", NAMES)
def test_every_annotation_returns_data(live, name):
    views = [live.view(name, instance) for instance in (BUSY, OTHER)]
    for annotation in load(name)["annotations"].get("list", []):
        assert any(view.series(annotation) for view in views), annotation["name"]


def test_the_variables_offer_what_there_is(live):
    quality, comparison = live.view("quality", model="pets"), live.view("comparison")
    assert quality.options("model") == {"fraud", "rival", "pets", "spam"}
    assert quality.options("instance") == {live.targets[BUSY], live.targets[FLEET]}
    assert (quality.options("window"), quality.options("class")) == ({"1h"}, set(PETS))
    offered = [comparison.options(name) for name in ("a", "b", "instance", "window")]
    assert offered == [{"fraud"}, {"rival"}, {live.targets[BUSY]}, {"1h"}]
    assert live.view("health").options("instance") == set(live.targets)


def test_each_instance_shows_its_own_auc_and_the_fleet_the_pooled_one(live):
    shown = [live.view("quality", instance).number("ROC AUC") for instance in (BUSY, OTHER, FLEET)]
    busy, other = live.events
    assert shown == pytest.approx([auc(busy), auc(other), auc(busy + other)], abs=1e-4)
    assert abs(shown[FLEET] - np.mean(shown[:FLEET])) > 1e-3


def test_the_usual_range_is_one_band_that_a_degraded_model_has_left(live):
    for instance, is_within in ((BUSY, True), (OTHER, False)):
        viewer = live.view("quality", instance)
        targets = viewer.panel("ROC AUC and its usual range")["targets"]
        series = [viewer.series(target | {"instant": True}) for target in targets]
        usual, high, low, now = (float(one["value"][1]) for [one] in series)
        assert low < usual < high and (low < now < high) == is_within


def test_a_broken_floor_alerts(live):
    alerts = [each["metric"] for each in live.then('ALERTS{alertname="EvalmonBelowFloor"}')]
    assert ("fraud", "roc_auc", "7d") in [(a["model"], a["metric"], a["window"]) for a in alerts]


def test_history_without_an_instance_shows(live):
    assert live.view("quality", model="old").number("MCC") == 0.7


def test_states_read_as_words(live):
    def word(viewer, title):
        [mapping] = viewer.panel(title, "stat")["fieldConfig"]["defaults"]["mappings"]
        return mapping["options"][f"{viewer.number(title):g}"]["text"]

    states = [word(live.view("quality", instance), "Status") for instance in (BUSY, OTHER, FLEET)]
    assert states == ["Healthy", "Degraded", "Degraded"]
    assert word(live.view("quality", model="pets"), "Status") == "Learning"
    assert word(live.view("comparison"), "ROC AUC") == "A is better"


def test_the_fleet_fills_the_main_panels_of_quality(live):
    viewer = live.view("quality", FLEET)
    assert empty(viewer, [p for p in viewer.dashboard["panels"] if p["type"] != "row"]) == []


@pytest.mark.parametrize(
    ("name", "instance"), [("quality", BUSY), ("comparison", BUSY), ("health", FLEET)]
)
def test_each_override_names_something_that_is_shown(live, name, instance):
    viewer, sidecar = live.view(name, instance), live.view(name)
    tables = viewer.tables()
    for panel in viewer.panels:
        overrides = panel.get("fieldConfig", {}).get("overrides", [])
        named = {o["matcher"]["options"] for o in overrides if o["matcher"]["id"] == "byName"}
        properties = [each for override in overrides for each in override["properties"]]
        named |= {each["value"] for each in properties if each["id"] == "custom.fillBelowTo"}
        shown = tables[panel["title"]] if "transformations" in panel else sidecar.legends(panel)
        assert named <= set(shown), panel["title"]


def test_the_confusion_matrix_and_the_classes_come_out_as_tables(live):
    tables, events = live.view("quality", model="pets").tables(), pets(600)
    predictions = [max(PETS, key=event["scores"].get) for event in events]
    counts = confusion_matrix([event["label"] for event in events], predictions)
    shares = counts / counts.sum(axis=1, keepdims=True)
    for title, matrix in (("in events", counts), ("as a share of each true class", shares)):
        table = tables[f"Confusion matrix, {title}"]
        assert list(table) == ["True ↓  Predicted →", *PETS]
        rows, *columns = table.values()
        assert rows == PETS
        assert np.transpose(columns) == pytest.approx(matrix)
    classes = tables["Each class now"]
    assert list(classes) == ["Class", "Events", "ROC AUC", "F1", "Recall", "Precision"]
    assert (classes["Class"], classes["Recall"]) == (PETS, pytest.approx(shares.diagonal()))


def test_the_roc_curve_and_the_segments_come_out_in_order(live):
    viewer, events = live.view("quality"), live.events[BUSY]
    tables = viewer.tables()
    curve, segments = tables["ROC curve"], tables["Worst segments"]
    assert list(curve) == [viewer.panel("ROC curve")["options"]["xField"], "Model", "Chance"]
    assert curve["fpr"] == sorted(curve["fpr"]) == curve["Chance"]
    fpr, tpr, _ = roc_curve([e["label"] for e in events], [e["score"] for e in events])
    assert curve["Model"] == pytest.approx(np.interp(np.add(curve["fpr"], 1e-12), fpr, tpr))

    assert segments["Evidence"] == sorted(segments["Evidence"], reverse=True)
    assert dict(zip(segments["Segment"], segments["ROC AUC"], strict=True)) == pytest.approx(
        {f"country = {name}": auc([e for e in events if e["country"] == name]) for name in "ABC"}
    )


def test_each_version_has_its_own_auc_and_a_mark_at_its_start(live):
    viewer, events = live.view("quality"), live.events[BUSY]
    table = viewer.tables()["Each version now"]
    assert dict(zip(table["Version"], table["ROC AUC"], strict=True)) == pytest.approx(
        {name: auc([e for e in events if e["model_version"] == name]) for name in ("v1", "v2")}
    )
    [marks] = [a for a in viewer.dashboard["annotations"]["list"] if a["name"] == "Versions"]
    series = viewer.series(marks | {"instant": True})
    began = {each["metric"]["version"]: float(each["value"][1]) for each in series}
    assert marks["useValueForTime"]  # in ms
    assert time.time() - 3600 < began["v1"] / 1000 < began["v2"] / 1000 < time.time()


@pytest.mark.parametrize("name", NAMES)
def test_no_link_or_annotation_is_put_away_in_a_menu(name):
    dashboard = load(name)
    controls = [*dashboard["links"], *dashboard["annotations"].get("list", [])]
    assert controls and not any("placement" in control for control in controls)


def test_the_rules_read_only_families_that_exist(live):
    expressions = " ".join(rule["expr"] for rule in impatient_rules())
    exported = {each["metric"]["__name__"] for each in live.then('{__name__=~"evalmon_.+"}')}
    assert set(re.findall(r"evalmon_\w+", expressions)) - exported == set()


def test_a_floor_of_its_own_holds_for_a_model_on_sidecars_and_the_fleet(live):
    alerts = live.then('ALERTS{alertname="EvalmonLowAuc"}')
    found = {(alert["metric"]["model"], alert["metric"]["instance"]) for alert in alerts}
    assert found == {("fraud", target) for target in live.targets}


def test_a_lost_member_alerts_on_a_real_fleet(live):
    lost = live.targets[OTHER]
    for labels in (
        f'alertname="EvalmonDown", instance="{lost}"',
        f'alertname="EvalmonMemberDown", member="http://{lost}"',
        'alertname="EvalmonPartitionUnowned", partition="1"',
    ):
        assert not live.then(f"ALERTS{{{labels}}}")
        eventually(partial(live.now, f"ALERTS{{{labels}}}"))


@pytest.mark.parametrize("name", NAMES)
def test_the_panels_tile_the_page_and_explain_themselves(name):
    dashboard = load(name)
    assert all(panel["description"] for panel in panels_of(dashboard))
    everything = [*panels_of(dashboard), *(p for p in dashboard["panels"] if p["type"] == "row")]
    assert len({panel["id"] for panel in everything}) == len(everything)
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in everything)
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
