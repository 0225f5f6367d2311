"""A page as one file."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from monitor.figures.sheets import Sheet
from monitor.files import write_atomically
from monitor.outputs.pages.pictures import Picture
from monitor.outputs.pages.rendering import render, stylesheet


def write_page(file: Path, template: str, **context: Any) -> None:
    style = stylesheet()
    digest = b64encode(sha256(style.encode()).digest()).decode()
    own = {"style": style, "digest": digest, "source": _embedded, "loading": "eager"}
    page = render(template, period_link=lambda cell: None, **own, **context)
    write_atomically(file, page.encode(errors="backslashreplace"))


def _embedded(picture: Picture, sheet: Sheet) -> str:
    return f"data:image/svg+xml;base64,{b64encode(picture.svg(sheet)).decode()}"
