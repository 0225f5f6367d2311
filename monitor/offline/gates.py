"""`--fail-under`: floors for each model's last result."""

from collections.abc import Iterable, Iterator, Mapping

from monitor.stats.result import Result
from monitor.stats.selection import Selection


class Gates:
    def __init__(self, floors: Mapping[str, float], selection: Selection) -> None:
        self._metrics = {name: selection.require("--fail-under", name) for name in floors}
        self._floors = floors
        self._last: dict[tuple[str, str], Result] = {}

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            if not result["segment"]:
                self._last[result["model"], result["window"]] = result
            yield result

    def failures(self) -> list[str]:
        if self._floors and not self._last:
            return ["there is no result to hold against --fail-under"]
        return [
            f"model {model!r}, window {window}: {name} is "
            + ("undefined" if value is None else f"{value:.6g}")
            + f", and must be at {'most' if self._metrics[name].is_loss else 'least'} {floor:g}"
            + ". It is of one class: add --positive CLASS" * _lacks_positive(result, name)
            for (model, window), result in self._last.items()
            for name, floor in self._floors.items()
            if (value := result["metrics"][name]) is None
            or self._metrics[name].is_worse(value, floor)
        ]


def _lacks_positive(result: Result, name: str) -> bool:
    of_classes = (own.get(name) is not None for own in result["per_class"].values())
    return result["positive"] is None and result["metrics"][name] is None and any(of_classes)
