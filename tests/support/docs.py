"""The code in the manual."""

import re

from tests.support.process import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FILE_NAME = re.compile(r"# (\w+\.py)\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def files(page):
    """The Python blocks that begin with a file's name."""
    named = ((_FILE_NAME.match(block), block) for block in blocks(page, "python"))
    return {match[1]: block for match, block in named if match}


def script(page):
    """The other Python blocks, which read as one program."""
    return "\n".join(block for block in blocks(page, "python") if not _FILE_NAME.match(block))
