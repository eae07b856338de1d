"""Follow a page of the manual from top to bottom, as a reader would."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def shell_lines(script):
    return re.findall(r"^[^#\n].*", script.replace("\\\n", " "), re.MULTILINE)


def follow(page, run):
    """A block that begins with a file's name is saved, Python is executed, and `run` gets each shell line."""
    for language, code in blocks(page):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in shell_lines(code):
                run(line)
