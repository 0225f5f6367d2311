"""Rewrites the tables that the code declares: `python -m docs.generate`."""

import re
from pathlib import Path

from monitor.settings.declare import flag_of
from monitor.settings.loading import DECLARED
from monitor.settings.model import ModelSettings
from monitor.stats.selection import select

HERE = Path(__file__).parent


def settings_table() -> list[str]:
    per_model = dict(ModelSettings.declarations())
    rows = ["| key | flag | meaning |", "| --- | --- | --- |"]
    for key, declared in sorted(DECLARED.items()):
        flag = "none: it is a secret" if declared.secret else f"`{flag_of(key, declared)}`"
        meaning = declared.help.replace("|", "\\|") + "; per model" * (key in per_model)
        rows.append(f"| `{key}` | {flag} | {meaning} |")
    return rows


def metrics_table() -> list[str]:
    rows = ["| metric | meaning | range | per class | interval |", "| --- " * 5 + "|"]
    for metric in select().metrics:
        if not re.search("_(macro|weighted|micro)$", metric.name) or "ovo" in metric.name:
            extent = "{:g} to {:g}".format(*metric.range).replace("inf", "∞")
            marks = " | ".join("yes" if has else "" for has in (metric.per_class, metric.interval))
            rows.append(f"| `{metric.name}` | {metric.help} | {extent} | {marks} |")
    return rows


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    tables = {HERE / "settings.md": settings_table(), HERE / "metrics.md": metrics_table()}
    return {
        page: re.sub(
            r"(?<=<!-- generated -->\n)(\|.*\n)*",
            lambda _, rows=rows: "\n".join(rows) + "\n",
            page.read_text(),
        )
        for page, rows in tables.items()
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
