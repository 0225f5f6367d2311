"""How each of a set of log files was read."""

from collections.abc import Sequence

from msgspec import Struct, field

from monitor.events.names import is_label
from monitor.events.parsed import ParsedTable
from monitor.settings import Settings
from monitor.settings.reading import ROLES


class FileInfo(Struct):
    """How one file was read."""

    name: str
    form: str = ""
    fields: dict[str, str] = field(default_factory=dict)  # by role
    names: list[str] = field(default_factory=list)  # the fields of its first rows
    notes: list[str] = field(default_factory=list)
    # With --since or --until:
    is_skipped: bool = False  # none of its rows was read
    skipped_groups: int = 0
    is_put_off: bool = False  # what was skipped may hold labels
    is_read_in_vain: bool = False  # its partition's date could have spared that
    predictions: int = 0
    unlabelled: int = 0  # of those

    def roles(self) -> dict[str, str]:
        roles = {role: self.fields[role] for role in ROLES if role in self.fields}
        as_score = roles.get("prediction") in (roles.get("score"), roles.get("scores"))
        if as_score and roles.get("prediction") in self.names:
            del roles["prediction"]
        return roles

    def count_predictions(self, parsed_table: ParsedTable) -> None:
        for parsed in parsed_table.batches:
            predictions = parsed.validity.kept & parsed.answered
            self.predictions += int(predictions.sum())
            self.unlabelled += int((predictions & ~parsed.label.apply(is_label, bool)).sum())

    def __str__(self) -> str:
        roles = ", ".join(f"{role} = {name}" for role, name in self.roles().items())
        shown = "; ".join(filter(None, [self.form, roles, *self.notes]))
        return "".join(c if c.isprintable() else "?" for c in shown)


def may_miss_labels(file_infos: Sequence[FileInfo], settings: Settings) -> bool:
    """Whether labels in what --since and --until skipped could change the results."""
    if not any(info.is_put_off for info in file_infos):
        return False
    is_timed = any(own.join.has_default or own.join.lag for own in settings.every_model())
    # Without any prediction here, they may be in a data frame.
    is_elsewhere = not any(info.predictions for info in file_infos)
    return is_timed or is_elsewhere or any(info.unlabelled for info in file_infos)
