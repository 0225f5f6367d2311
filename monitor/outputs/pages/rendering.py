"""Fills in the templates. All that goes into one is escaped."""

import re
from functools import cache
from math import isnan
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

from monitor.figures import sheets
from monitor.figures.catalog import PALETTE
from monitor.outputs import wording
from monitor.outputs.comparison import comparison_rows, scope
from monitor.outputs.findings.over_time import SHADES
from monitor.outputs.pages import numbers, pictures
from monitor.outputs.terminal import amount, metric_value
from monitor.outputs.version_table import MOST_VERSIONS
from monitor.outputs.window_table import drift
from monitor.stats import headlines
from monitor.units import instant_of


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def compile_all() -> None:
    """Each is otherwise compiled when it is first needed."""
    for name in _environment().list_templates():
        _environment().get_template(name)


@cache
def stylesheet() -> str:
    return render("style.css")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(disabled_extensions=["css"], default=True),
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "headlines": headlines,
        "numbers": numbers,
        "pictures": pictures,
        "sheets": sheets,
        "PALETTE": PALETTE,
        "SHADES": SHADES,
        "MOST_VERSIONS": MOST_VERSIONS,
    }
    environment.filters |= {
        "several": wording.several,
        "moment": wording.moment,
        "percent": wording.percent,
        "ago": wording.ago,
        "capitalised": wording.capitalised,
        "instant": instant_of,
        "amount": amount,
        "title_of": headlines.title_of,
        "comparison_rows": comparison_rows,
        "scope": scope,
        "drift": drift,
        "spelt": _spelt,
        "with_flags": _with_flags,
        "tone": lambda concern: concern.tone.name.lower(),
    }
    return environment


def _with_flags(text: str) -> Markup:
    """A command that ends it is set as code, and no line ends inside a flag."""
    words, run, command = text.partition("run: evalmon ")
    parts = re.split(r"(?<![\w-])(--[a-z][a-z-]{1,24})", words)
    flag = Markup('<code class="flag">{}</code>').format
    said = Markup().join(flag(part) if place % 2 else part for place, part in enumerate(parts))
    return said + Markup("run: <code>evalmon {}</code>").format(command) if run else said


def _spelt(value: float | None, name: str = "") -> str:
    if value is None or isnan(value):
        return "\N{EN DASH}"
    is_fine = headlines.is_threshold(name) or (headlines.is_asked(name) and 0 < value < 0.01)
    return metric_value(name, value) if is_fine else f"{value:z.3f}"
