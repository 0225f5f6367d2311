"""The demo's two models. Each has a fault, which strikes a given share of its events."""

import uuid
from collections import deque
from functools import cache
from typing import Any

import numpy as np
from river import datasets, linear_model, preprocessing
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

Event = dict[str, Any]

_DAYS, _EVENTS_A_DAY = 30, 1000  # of the history, for each model
_USUALLY_FAULTY = 0.03
_LATE_BY = 3  # calls


class DemoModels:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._digits, self._phishing = Digits(self._random), Phishing(self._random)
        self._unsent = deque[list[Event]]()

    def history(self, now: float) -> list[Event]:
        """The month up to `now`, with better and worse days."""
        events = []
        for day in range(-_DAYS, 0):
            faulty = self._random.uniform(0, 2 * _USUALLY_FAULTY)
            for model in (self._digits, self._phishing):
                times = now + (day + np.sort(self._random.random(_EVENTS_A_DAY))) * 86400
                own = zip(model.events(_EVENTS_A_DAY, faulty), times.tolist(), strict=True)
                events += [event | {"time": time} for event, time in own]
        return events

    def live(self, count: int, is_broken: bool) -> list[Event]:
        """So many predictions of each model. The phishing model's labels come late."""
        faulty = 1.0 if is_broken else _USUALLY_FAULTY
        late = [each | {"id": str(uuid.uuid4())} for each in self._phishing.events(count, faulty)]
        self._unsent.append([{"id": each["id"], "label": each.pop("label")} for each in late])
        labels = self._unsent.popleft() if len(self._unsent) > _LATE_BY else []
        return self._digits.events(count, faulty) + late + labels


class Digits:
    """Ten classes: scikit-learn's logistic regression reads handwritten digits.

    The fault is a smudged scanner, which blanks the lower left of each image.
    """

    def __init__(self, random: np.random.Generator) -> None:
        images, digits = load_digits(return_X_y=True)
        split = train_test_split(images / 16, digits, test_size=0.5, random_state=0)
        known, self._images, known_digits, self._digits = split
        self._model = LogisticRegression(max_iter=1000).fit(known, known_digits)
        self._random = random

    def events(self, count: int, faulty: float) -> list[Event]:
        chosen = self._random.integers(len(self._images), size=count)
        images = self._images[chosen] + self._random.normal(0, 0.15, (count, 64))
        images.reshape(count, 8, 8)[self._random.random(count) < faulty, 4:, :4] = 0
        scores = self._model.predict_proba(images).tolist()
        return [
            {"model": "digits", "label": digit, "scores": row}
            for digit, row in zip(self._digits[chosen].tolist(), scores, strict=True)
        ]


class Phishing:
    """Two classes: river's logistic regression, learnt online, spots phishing pages.

    The fault is a broken feature service, which sends another page's values for two features.
    """

    _BROKEN = ("empty_server_form_handler", "popup_window")

    def __init__(self, random: np.random.Generator) -> None:
        pages = list(datasets.Phishing())
        self._model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        for features, is_phishing in pages[::2]:
            self._model.learn_one(features, is_phishing)
        self._pages = pages[1::2]
        self._score = cache(self._predict)
        self._random = random

    def events(self, count: int, faulty: float) -> list[Event]:
        pages, others = self._random.integers(len(self._pages), size=(2, count))
        others = np.where(self._random.random(count) < faulty, others, pages)
        return [
            {
                "model": "phishing",
                "label": self._pages[page][1],
                "score": self._score(page, *(self._pages[other][0][name] for name in self._BROKEN)),
                "page": "popup" if self._pages[page][0]["popup_window"] else "plain",
            }
            for page, other in zip(pages.tolist(), others.tolist(), strict=True)
        ]

    def _predict(self, page: int, *served: float) -> float:
        features = self._pages[page][0] | dict(zip(self._BROKEN, served, strict=True))
        return float(self._model.predict_proba_one(features)[True])
