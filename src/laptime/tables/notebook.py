"""A table as a fragment of HTML, for notebooks."""

from html import escape

from .table import Table, printable


def render(table: Table) -> str:
    columns, rows = table.for_people()
    sides = ["left" if column.unit == "text" else "right" for column in columns]

    def line(tag: str, texts: list[str]) -> str:
        cells = (
            f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    notes = (
        f'<p style="white-space: pre-wrap">{escape(printable(note))}</p>' for note in table.notes
    )
    return (
        f"<p><strong>{escape(printable(table.headline))}</strong></p>"
        f"<table><thead>{line('th', [column.title for column in columns])}</thead>"
        f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>{''.join(notes)}"
    )
