"""The base of every group of settings."""

from collections.abc import Iterator
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform

from monitor.settings.declare import Declaration


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Group:
    """Like a frozen dataclass, of which a command would need thirty, at a millisecond each.
    A Struct would not do either: it cannot have the fields of several bases."""

    _members: ClassVar[dict[str, Any]]  # a Declaration, or else the default

    def __init_subclass__(cls) -> None:
        cls._members = {
            name: vars(base)[name]
            for base in reversed(cls.__mro__[:-2])
            for name in vars(base).get("__annotations__", ())
        }

    def __init__(self, **given: Any) -> None:
        if unknown := given.keys() - self._members.keys():
            raise TypeError(f"{type(self).__name__} has no {min(unknown)}")
        for name, member in self._members.items():
            default = member.default if isinstance(member, Declaration) else member
            vars(self)[name] = given.get(name, default)
        self.check()

    def check(self) -> None:
        """Raises InputError where the settings contradict each other."""

    def but(self, **changes: Any) -> Self:
        return type(self)(**self._values() | changes)

    @classmethod
    def declarations(cls, prefix: str = "") -> Iterator[tuple[str, Declaration]]:
        """Each setting under its dotted key, those of sections included."""
        for name, member in cls._members.items():
            if isinstance(member, Declaration):
                yield prefix + name, member
            elif isinstance(member, Group):
                yield from member.declarations(f"{prefix}{name}.")

    @classmethod
    def of_keys(cls, values: dict[str, Any], prefix: str = "", **given: Any) -> Self:
        """From values by dotted key."""
        for name, member in cls._members.items():
            if prefix + name in values:
                given[name] = values[prefix + name]
            elif isinstance(member, Group):
                given[name] = member.of_keys(values, f"{prefix}{name}.")
        return cls(**given)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"settings do not change: use but({name}=...)")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        shown = (name for name, own in self._members.items() if not getattr(own, "secret", False))
        return f"{type(self).__name__}({', '.join(f'{n}={vars(self)[n]!r}' for n in shown)})"

    def _values(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._members}
