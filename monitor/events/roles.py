"""Which field plays which role."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

USUAL_NAMES = {
    "label": "label labels y_true target truth ground_truth actual actuals true_label true_class "
    "actual_label actual_class ground_truth_label gold gold_label obs observed y_test y",
    "score": "score y_score y_pred_proba y_pred_prob y_proba y_prob probability proba prob logit "
    "pred_proba pred_prob predict_proba predicted_proba predicted_prob predicted_probability "
    "prediction_probability prediction_score predicted_score pred_score",
    "scores": "scores y_scores probabilities probas probs y_probs logits class_probabilities "
    "predicted_scores predicted_probabilities prediction_scores",
    "prediction": "prediction predictions y_pred y_hat predicted pred preds predict "
    "predicted_label predicted_class pred_label pred_class prediction_label",
    "time": "time timestamp ts event_time event_timestamp datetime prediction_time "
    "prediction_timestamp",
    "id": "id request_id event_id prediction_id inference_id",
    "model": "model model_name",
    "version": "model_version model_version_id",
    "weight": "sample_weight sample_weights",
    # These stand in only where the settings or the other fields call for them.
    "date": "date",
    "created": "created_at logged_at",
    "confidence": "confidence conf",
}

# An envelope's adapter names its fields so. They fill in where an event's own fields are empty.
IMPLIED = "evalmon:"


def _folded(name: str) -> str:
    return re.sub(r"[\s_.@\ufeff-]", "", name).casefold()


_ROLE_OF = {_folded(name): role for role, names in USUAL_NAMES.items() for name in names.split()}


def find_roles(names: Iterable[str], mapped: Mapping[str, str]) -> dict[str, list[str]]:
    """The candidate fields for each role.

    >>> find_roles(["Y_True", "p", "age"], {"score": "p"})
    {'score': ['p'], 'label': ['Y_True']}
    """
    roles = {role: [name] if name else [] for role, name in mapped.items()}
    taken = {name.casefold() for name in mapped.values()}
    taken |= {path.partition(".")[0] for path in taken}
    # To name the score is to say that no other field holds it.
    closed = {
        *mapped,
        *(("score", "scores") if mapped.get("score") or mapped.get("scores") else ()),
    }
    for name in names:
        role = usual_role(name)
        if role and role not in closed and name.strip().casefold() not in taken:
            roles.setdefault(role, []).append(name)
    return roles


def may_be_an_answer(name: str) -> bool:
    """Many libraries call their prediction `label`, and none calls it `truth`."""
    return _folded(name) in ("label", "labels")


def usual_role(name: str) -> str | None:
    return _usual_role(name) if len(name) < 64 else None


@lru_cache(maxsize=4096)
def _usual_role(name: str) -> str | None:
    # A letter that stands apart belongs to a class's column: prob_A is not proba, nor p_red pred.
    is_of_class = re.search(r"^[^y][\s_.-]+\w|\w[\s_.-]+\w$", name.strip("\ufeff ."), re.I)
    return None if is_of_class else _ROLE_OF.get(_folded(name))
