"""Seeded random streams, and ways to feed them."""

import json

import numpy as np

from monitor.engine.live import LiveEngine
from monitor.settings import load_settings
from monitor.sources.lines import LineDecoder
from monitor.sources.reference import ReferenceFiles
from monitor.units import SECOND

START = 1_798_761_600  # 2027-01-01, in seconds


def random_stream(seed, length, form="binary", score_type="probability", weights=False, disorder=0):
    """Events about a second apart, with ties, and runs in which classes are absent."""
    random = np.random.default_rng(seed)
    names = ["0", "1"] if form == "binary" else ["fox", "cat", "dog", "ant"][: 2 + seed % 3]
    events, earlier = [], []
    for place in range(length):
        present = names[: 1 + (place // 6 + seed) % (len(names) + 2)]
        label = present[random.integers(len(present))]
        logits = random.normal(size=len(names)) + 1.5 * (np.array(names) == label)
        logits = logits.round(0 if seed % 2 and form == "binary" else 8)
        if earlier and random.random() < 0.2:
            logits = earlier[random.integers(len(earlier))]
        earlier.append(logits)
        scores = np.exp(logits) / np.exp(logits).sum() if score_type == "probability" else logits
        event = {"label": label, "time": START + place + int(random.integers(-disorder, 1))}
        if form == "binary":
            event["score"] = round(float(scores[1]), 10)  # so that 1 - score keeps them apart
        elif form == "scores":
            event["scores"] = dict(zip(names, scores.tolist(), strict=True))
        if form == "classes" or score_type == "raw":
            event["prediction"] = names[int(logits.argmax())]
        if weights:
            event["sample_weight"] = float(random.choice([0, 0.1, 0.2, 1, 3.5]))
        events.append(event)
    return events


def top_k_stream(seed, length, k, classes=7, score_type="probability", weights=False):
    """Events a second apart, whose rows name the k highest of the classes."""
    random, names = (
        np.random.default_rng(seed),
        np.array(list("gcaebfdhijklmnopqrstuvwxyz"[:classes])),
    )
    label = random.integers(classes, size=length)
    logits = random.normal(size=(length, classes)) + 1.5 * np.eye(classes)[label]
    chances = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    events = []
    for place, row in enumerate(chances if score_type == "probability" else logits):
        top = np.argsort(-row)[:k]
        scores = dict(zip(names[top].tolist(), row[top].tolist(), strict=True))
        events.append({"label": str(names[label[place]]), "scores": scores, "time": START + place})
        if weights:
            events[-1]["sample_weight"] = float(random.choice([0, 0.1, 1, 3.5]))
    return events


def without_some_scores(events, places):
    """Those at the places have a prediction alone: the label of the event before."""
    events = list(events)
    for place in places:
        kept = {key: v for key, v in events[place].items() if key not in ("score", "scores")}
        events[place] = kept | {"prediction": events[place - 1]["label"]}
    return events


def random_batches(seed, events):
    random, start = np.random.default_rng(seed), 0
    while start < len(events):
        stop = start + int(random.choice([1, 1, 2, 3, 7]))
        yield events[start:stop]
        start = stop


def table_of_events(events, settings):
    return LineDecoder("test", settings).decode(
        "".join(json.dumps(e) + "\n" for e in events).encode()
    )


class Clock:
    """Stands still until a test moves `seconds`."""

    def __init__(self, seconds=START):
        self.seconds = seconds

    def __call__(self):
        return round(self.seconds * SECOND)


def live_engine(clock=None, **settings):
    loaded = load_settings(settings).for_serving()
    return LiveEngine(loaded, ReferenceFiles(loaded).of, clock or Clock())


def send(live, *events):
    return live.ingest(table_of_events(events, live.settings))


def flat(value):
    """Nested results as one mapping, which `pytest.approx` can compare."""
    leaves = {}

    def add(path, value):
        if isinstance(value, (dict, list)):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                add((*path, key), item)
        else:
            leaves[path] = value

    add((), value)
    return leaves
