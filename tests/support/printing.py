"""What of a page reaches the paper."""

import re
import subprocess
import unicodedata

from tests.support.browser import text_of
from tests.support.needs import program


def assert_every_row_is_printed(html, pdf, more_than=25):
    """Each row's words stand in the PDF in their order, with at most the columns' names between."""
    read = [program("pdftotext"), "-raw", "-", "-"]
    printed = subprocess.run(read, input=pdf, capture_output=True, check=True).stdout.decode()
    printed = "".join(unicodedata.normalize("NFKC", printed).split())  # without ligatures
    rows = re.findall(r"<tr><td.*?</tr>", html, re.DOTALL)
    assert len(rows) > more_than
    for row in rows:
        cells = [text_of(cell).replace(" ", "") for cell in row.split("</td>")]
        pattern = ".{0,30}".join(map(re.escape, filter(None, cells)))
        assert re.search(pattern, printed), cells
