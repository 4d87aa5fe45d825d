"""A table for a terminal, or as plain text."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from .table import Table, printable

_STYLES = {"good": "green", "bad": "bold red", "unsure": "yellow", "plain": ""}
_GAP = "  "


def show(table: Table, console: Console) -> None:
    for line in _lines(table, console.width if console.is_terminal else table.width):
        console.print(line, soft_wrap=True)


def render(table: Table) -> str:
    return "\n".join(line.plain for line in _lines(table, table.width))


def _lines(table: Table, width: int | None) -> Iterator[Text]:
    """A number is never cut: long names fold, and columns that do not fit go in a block below."""
    yield Text(_wrapped(table.headline, table.width and width), style="bold")
    columns, rows = table.for_people()
    grid = [[column.title for column in columns], *rows]
    grid = [[" ".join(text.split()) for text in texts] for texts in grid]
    widths = [max(map(cell_len, texts)) for texts in zip(*grid, strict=True)]
    if width and widths:
        widths[0] = min(
            widths[0], max(width // (2 if table.width else 3), width - _span(widths[1:]))
        )
    styles = ["dim", *(_STYLES[row.tone] for row in table.rows)]
    for block in _blocks(widths, width):
        yield Text()
        for texts, style in zip(grid, styles, strict=True):
            cells = [_pad(texts[i], widths[i], columns[i].unit == "text") for i in block]
            *folded, last = chop_cells(texts[0], widths[0]) or [""]
            if any(texts[index] for index in block):
                yield from (Text(part, style=style) for part in folded)
                yield Text(_GAP.join([_pad(last, widths[0], True), *cells]).rstrip(), style=style)
    if table.notes:
        yield Text()
    for note in table.notes:
        yield Text(_wrapped(note, table.width and width).replace("\n", "\n    "))


def _wrapped(text: str, width: int | None) -> str:
    text = printable(text)
    return (
        textwrap.fill(text, width - 4) if width and len(text) > width and "\n" not in text else text
    )


def _blocks(widths: list[int], width: int | None) -> list[list[int]]:
    blocks: list[list[int]] = []
    for index in range(1, len(widths)):
        together = [widths[i] for i in (*blocks[-1], index)] if blocks else []
        if blocks and (width is None or widths[0] + _span(together) <= width):
            blocks[-1].append(index)
        else:
            blocks.append([index])
    return blocks


def _span(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * len(widths)


def _pad(text: str, width: int, left: bool) -> str:
    space = " " * (width - cell_len(text))
    return text + space if left else space + text
