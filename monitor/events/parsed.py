"""Rows that have been read by their schema. Their classes are still names."""

from msgspec import Struct, field

from monitor.arrays import Bools, Floats, Ints
from monitor.events.categorical import Categorical
from monitor.events.rejections import Rejected, Rejection, ValidityMask
from monitor.events.schema import Schema
from monitor.events.scores import ClassScores
from monitor.ids import Ids

DEFAULT_MODEL = "default"


class ParsedBatch(Struct):
    """The rows of one model. Those that `validity` has rejected hold anything."""

    model: str | None
    schema: Schema
    validity: ValidityMask
    label: Categorical
    logged_label: Categorical  # not translated, since a label that comes apart may be any model's
    prediction: Categorical
    score: Floats | None
    scores: ClassScores | None
    answered: Bools  # the rows that hold one of those three; the others are labels with an id
    time: Ints | None
    weight: Floats | None
    segments: tuple[Categorical, ...]
    id: Ids | None = None  # only of rows that lack a label or a prediction, or of all if asked
    timed: Bools | None = None  # the rows whose time is their own, not that of their arrival
    unobservable: Bools | None = None  # the rows that --default-unless names
    provisional: "Provisional | None" = None


class Provisional(Struct):
    """What comes with rows that have just changed the evidence of their model's schema."""

    earlier: ParsedBatch | None  # the evidence before them, read by the new schema
    added: Ints  # the rows that have joined it
    is_revised: bool  # so the earlier rows were read otherwise before
    fields: dict[str, str]  # by role, as their own table has them


class ParsedTable(Struct):
    """All that came of one table."""

    batches: list[ParsedBatch]
    rejected: list[Rejected]
    fields: dict[str, str] = field(default_factory=dict)  # what was taken for each role
    revision: Rejection | None = None  # these rows show that earlier ones were misread
