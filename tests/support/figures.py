"""Events and snapshots for the tests of figures and pages."""

import numpy as np
from matplotlib.text import Text

from monitor.api.replay import replay_snapshots

ODD_NAMES = [
    "$5 to $10",
    "$\\frac{$",
    "<img src=x>",
    'say "hi"',
    "../../up",
    "_own",
    "猫と犬",
    "价格",
]


def columns(events=2000, classes=2, seed=0, skill=1.5, decimals=None):
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=events)
    odds = np.exp(random.normal(size=(events, classes)) + skill * np.eye(classes)[label])
    scores = odds / odds.sum(axis=1, keepdims=True)
    scores = scores if decimals is None else scores.round(decimals)
    return {"label": label} | ({"score": scores[:, 1]} if classes == 2 else {"scores": scores})


def rows(made, names=None, **constant):
    """The columns as events; with `names`, the classes are called so."""
    lists = {name: column.tolist() for name, column in made.items()}
    events = [
        dict(zip(lists, row, strict=True), **constant) for row in zip(*lists.values(), strict=True)
    ]
    for event in events if names else ():
        event["label"] = names[event["label"]]
        event["scores"] = dict(zip(names, event["scores"], strict=True))
    return events


def declining(events=12_000):
    """A good model, and then a poor one."""
    return rows(columns(events, skill=2.5)) + rows(columns(events // 4, seed=1, skill=0.3))


def month(fallen=range(19, 24), share=0.2, a_day=1500, start="2027-06-01", days=30):
    """Five countries. On the days of `fallen`, counted from 0, the scores of BR are random."""
    count, random = days * a_day, np.random.default_rng(1)
    made, day = columns(count, skill=2.2), np.arange(count) // a_day
    country = random.choice(list("ABCD"), count).astype("U2")
    country[random.random(count) < share] = "BR"
    is_broken = (country == "BR") & np.isin(day, fallen)
    made["score"][is_broken] = random.permutation(made["score"][is_broken])
    seconds = np.arange(count) * 86400 // a_day
    return made | {"country": country, "time": np.datetime64(start, "s").astype(int) + seconds}


def snapshot_from(log, **settings):
    [snapshot] = replay_snapshots(log, **settings)
    return snapshot


def texts(figure):
    """What a figure says, with lines and runs of spaces joined."""
    figure.draw_without_rendering()
    return [" ".join(text.get_text().split()) for text in figure.findobj(Text) if text.get_text()]
