"""A table as GitHub-flavoured Markdown."""

import re
import textwrap

from .table import Table, printable

# An underscore inside a word is plain text already; a line's first mark could start a list.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&#!$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?=\s)|(?<=\d)[.)](?=\s)")


def render(table: Table) -> str:
    columns, rows = table.for_people()
    parts = [f"**{_escape(table.headline)}**"]
    if rows:
        lines = [
            [_escape(column.title) for column in columns],
            ["---" if column.unit == "text" else "---:" for column in columns],
            *([_escape(text) for text in row] for row in rows),
        ]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    for note in table.notes:
        sentence, _, verbatim = printable(note).partition("\n")
        parts.append(_escape(sentence))
        if verbatim:
            parts.append(textwrap.indent(verbatim, "    ", lambda _: True))
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
