"""Every public call explains itself. pytest runs the examples as doctests."""

import inspect
import re

import pytest

import monitor
from monitor.figures.comparison import draw_comparison

PUBLIC = {name: getattr(monitor, name) for name in monitor.__all__}
PUBLIC["draw_comparison"] = draw_comparison
CLASSES = "Monitor", "RiverMetric", "Client", "Results"
METHODS = {
    f"{owner}.{name}": getattr(member, "fget", member)
    for owner in CLASSES
    for name, member in vars(PUBLIC[owner]).items()
    # The rest are for river to call.
    if not name.startswith("_") and name not in ("requires_labels", "bigger_is_better", "revert")
}


@pytest.mark.parametrize("name", [*PUBLIC, *METHODS])
def test_it_has_its_parameters_its_return_value_and_an_example(name):
    call = (PUBLIC | METHODS)[name]
    text = inspect.cleandoc(call.__doc__)
    assert re.search(r"^Examples\n-+\n.*>>> ", text, re.MULTILINE | re.DOTALL)
    if inspect.isfunction(call) or name in CLASSES[:3]:
        signature = inspect.signature(call)
        section = re.search(r"^Parameters\n-+\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)
        named = re.findall(r"^\**(\w[\w, ]*?)(?: :|$)", section[1] if section else "", re.MULTILINE)
        listed = [each for names in named for each in names.split(", ")]
        assert listed == [each for each in signature.parameters if each != "self"]
        assert ("\nReturns\n" in text) == (signature.return_annotation not in (None, "None"))
