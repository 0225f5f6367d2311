"""Settings that can differ from model to model."""

from monitor.settings.alerts import AlertSettings
from monitor.settings.declare import number, one_of, pairs, setting, several, text
from monitor.settings.evaluation import WindowSettings
from monitor.settings.floors import FloorSettings
from monitor.settings.group import Group
from monitor.settings.joining import JoinSettings
from monitor.units import HOUR

VERSION = "model_version"  # the segment that the role `version` fills
# Versions that answer an id within this time answer one request. Else the id is used again.
ONE_REQUEST = HOUR


class ScoreSettings(Group):
    """Classes and scores."""

    classes: tuple[str, ...] = setting(
        (),
        several(text),
        "the classes, in the order of a list of scores (default: learnt from the events)",
        metavar="A,B,C",
        accepts="Iterable[object]",
    )
    positive: str | None = setting(
        None, text, "the class that a binary score belongs to", metavar="CLASS", accepts="str | int"
    )
    threshold: float | None = setting(
        None,
        number,
        "predict positive when score >= T, even where a prediction was logged",
        metavar="T",
    )
    score_type: str = setting(
        "probability",
        one_of("probability", "logit", "raw"),
        "probability (default), logit or raw",
        metavar="TYPE",
    )
    score_of: str | None = setting(
        None,
        one_of("positive", "predicted"),
        "whose score a binary score or confidence is: the positive class's, or the predicted one's",
        metavar="positive|predicted",
    )
    map_labels: dict[str, str] = setting(
        {},
        pairs(text, text),
        "translate the labels' codes, as in 0=cat,1=dog",
        metavar="CODE=CLASS,...",
        accepts="Mapping[Any, object] | str",
    )
    map_predictions: dict[str, str] = setting(
        {},
        pairs(text, text),
        "translate the codes of predictions and of scores by class, as in -1=1,1=0",
        metavar="CODE=CLASS,...",
        accepts="Mapping[Any, object] | str",
    )
    missing_prediction: str = setting(
        "reject",
        one_of("reject", "wrong"),
        "an event without a prediction is rejected (default), or counts as wrong",
        metavar="reject|wrong",
    )

    @property
    def cut(self) -> float | None:
        """The threshold that turns a binary score into a prediction."""
        if self.threshold is not None:
            return self.threshold
        return {"probability": 0.5, "logit": 0.0}.get(self.score_type)


class ModelSettings(AlertSettings, FloorSettings, JoinSettings, ScoreSettings, WindowSettings):
    pass
