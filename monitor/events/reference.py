"""A reference that the user keeps in a file, once it is read."""

from collections.abc import Callable

from msgspec import Struct

from monitor.events.batch import Batch
from monitor.events.classes import Classes
from monitor.lazy import cached_property


class FileReference(Struct, frozen=True, dict=True):
    names: tuple[str, ...]  # of the classes, by their codes in `events`
    events: Batch  # shuffled: a test set is often sorted, by class or by score

    @cached_property
    def digest(self) -> str:
        from hashlib import sha256  # which loads OpenSSL

        digest = sha256(repr(self.names).encode())
        for column in (self.events.label, self.events.predicted, self.events.scores):
            digest.update(b"" if column is None else column.tobytes())
        return digest.hexdigest()

    def among(self, classes: Classes) -> Batch:
        """With a model's own codes, and without the classes that it has not met."""
        return self.events.recoded([classes.code(name) for name in self.names])


References = Callable[[str], FileReference | None]  # by model
