"""A wrong prediction, as every interface gives it."""

from typing import TypedDict


class Mistake(TypedDict):
    model: str
    window: str
    id: str | None
    time: str | None
    label: str
    prediction: str
    score: float | None  # the positive class's where there is one, and else the predicted class's
    segments: dict[str, str | None]
