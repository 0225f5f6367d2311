"""Rows without a prediction, which are of use only as labels with an id."""

import re

import numpy as np

from monitor.arrays import Bools
from monitor.events.hints import score_candidates
from monitor.events.model_rows import OUTPUT_ROLES, ModelRows
from monitor.events.parsed import ParsedBatch
from monitor.events.rejections import quote, typed
from monitor.events.roles import IMPLIED
from monitor.events.schema import Schema
from monitor.events.table import as_categorical, pick
from monitor.ids import is_given

UNANSWERED = "To count a missing prediction as wrong, add --missing-prediction wrong."

_ID = re.compile(r"(?i:(^|[^a-z])(id|uuid|guid|key|ref|no|number))$|[a-z](Id|ID|Key|Ref)$")


def looks_like_an_id(field: str) -> bool:
    """
    >>> [looks_like_an_id(name) for name in ("txn_ref", "orderId", "paid")]
    [True, True, False]
    """
    return bool(_ID.search(field))


def unanswered(rows: ModelRows, schema: Schema, answered: Bools, is_log: bool) -> Bools:
    """The events that the model gave no answer to. A label with an id may be one, or a label that
    came apart: a log's other rows tell which, and else whether it has a field for the answer."""
    has_label, ids = rows.label.present(), rows.fields.peek("id")
    if ids is None:
        return ~answered & has_label
    has_id = as_categorical(pick(ids, rows.rows)).present()
    if is_log and answered.any():
        is_event = np.full(len(rows), has_label[answered].mean() > 0.5)
    else:
        paths = [name for role in OUTPUT_ROLES for name in rows.fields.roles.get(role, ())]
        paths += [
            IMPLIED + "prediction",
            *(schema.columns.columns.values() if schema.columns else ()),
        ]
        is_event = rows.fields.table.with_any(paths)[rows.rows]
    return ~answered & np.where(has_label, is_event | ~has_id, has_id)


def reject_incomplete(parsed: ParsedBatch, rows: ModelRows) -> None:
    fields, has_label = rows.fields, parsed.label.present()
    if (printed := fields.field(IMPLIED + "printed")) is not None:
        # A program prints other JSON too, such as its own structured log.
        other = as_categorical(pick(printed, rows.rows)).present() & ~parsed.answered & ~has_label
        for validity in (parsed.validity, fields.validity):
            validity.ignore(parsed.validity.lines[other])
    usable = parsed.answered
    if parsed.id is not None:
        usable = usable | (has_label & is_given(parsed.id))
    # A label that was sent apart, under an id of an unusual name.
    likely_id = None if parsed.id is not None else next(filter(looks_like_an_id, rows.free), None)
    if likely_id and not (parsed.answered & has_label).any() and not score_candidates(rows):
        message = (
            f"a label has no prediction, and no id to find one by. If {quote(likely_id)} is the "
            f"id, add --field {typed(f'id={likely_id}')}. To name a score, add --field score=NAME."
        )
        parsed.validity.reject(~usable & has_label, "incomplete", message)
    predicts = "prediction" in rows.outputs or "prediction" in parsed.schema.fields
    if predicts and not parsed.schema.prediction_is_score:
        message = f"the prediction is missing. {UNANSWERED}"
        parsed.validity.reject(~usable & has_label, "missing_prediction", message)
    places = np.arange(len(fields.table))[rows.rows]
    explained: dict[bool, str] = {}

    def explain(row: int) -> str:
        if parsed.score is not None or parsed.scores is not None:
            return "the score is missing, or not a number"
        labelled = bool(has_label[row])
        if labelled not in explained or len(places) < 1000:
            likely = next(iter(score_candidates(rows)), "NAME")
            explained[labelled] = _lacking(labelled, fields.given(int(places[row])), likely)
        return explained[labelled]

    parsed.validity.reject(~usable, "incomplete", explain)


def _lacking(labelled: bool, names: list[str], score: str) -> str:
    listed = ", ".join(map(quote, names[:30])) + (", ..." if len(names) > 30 else "")
    among = f"among the fields {listed}" if names else "in a row with no values"
    cure = f"{typed(f'score={score}')}; for a column a class, --classes or --field 'scores=PREFIX*'"
    if not labelled:
        return f"no label, score or prediction {among}. Add --field label=NAME or {cure}."
    return f"no score or prediction {among}. Add --field {cure}; for a confidence, --score-of."
