"""Self-contained HTML pages. Whatever is passed as text stays text."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

from hal.errors import SkitterError

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1080px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; margin: 0 } h2 { font-size: 1.15em; margin: 1.6em 0 .4em }
.good, .bad { padding: .4em .8em; border-left: 4px solid #009e73; background: #009e7320 }
.bad { border-color: #d55e00; background: #d55e0020 }
figure { margin: .7em 0 } img { max-width: 100% }
th, td { padding: 0 1em 0 0; vertical-align: top; text-align: left; font-variant-numeric: tabular-nums }
"""


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def verdict(text: str, good: bool) -> str:
    return f'<p class="{"good" if good else "bad"}">{escape(text)}</p>'


def section(title: str, *markup: str) -> str:
    return f"<h2>{escape(title)}</h2>{''.join(markup)}"


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def row(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}" for cell in cells)

    return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"


def write_page(path: Path, title: str, markup: str, style: str = "") -> None:
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}{style}</style><h1>{escape(title)}</h1>{markup}</html>\n"
    )
    try:
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise SkitterError(f"{path}: {error.strerror}") from None
