"""The report of a comparison."""

from pathlib import Path

import msgspec

from monitor.errors import InputError
from monitor.figures.comparison import save_comparison
from monitor.files import write_atomically
from monitor.outputs.report.file import write_page
from monitor.settings.snapshots import Figures
from monitor.stats.comparison import Comparison


def write_comparison(comparison: Comparison, folder: Path, options: Figures) -> Path:
    index = folder / "index.html"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_comparison(comparison, folder / f"comparison.{options.format}", options.log_fpr)
        write_atomically(folder / "comparison.json", msgspec.json.encode(comparison))
        write_page(index, "comparison.html", comparison=comparison, log_fpr=options.log_fpr)
    except OSError as error:
        raise InputError(f"cannot write the report in {folder}: {error.strerror}") from None
    return index
