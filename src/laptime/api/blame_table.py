"""Shows which operators a change comes from."""

from .. import units
from ..results.model import Comparison
from ..results.profile import Blame
from ..tables.table import Column, Row, Table, Tone
from .profile_tables import WIDTH, shortened

_COLUMNS = (
    Column("nodes", "nodes"),
    Column("delta_us", "change", "signed_us"),
    Column("interval", "interval", "us"),
    Column("base_us", "base", "us"),
    Column("new_us", "new", "us"),
    Column("types", "types"),
)
_LARGEST_CHANGES = 12


def blame_table(comparison: Comparison) -> Table:
    """The largest changes either way, and rows for the rest, so that it adds up."""
    by_size = sorted(comparison.blame, key=lambda row: -abs(row.delta_us))
    shown, rest = by_size[:_LARGEST_CHANGES], by_size[_LARGEST_CHANGES:]
    rows = [_row(row) for row in sorted(shown, key=lambda row: -row.delta_us)]
    sums = {
        **({f"({len(rest)} more)": sum(row.delta_us for row in rest)} if rest else {}),
        "(unattributed)": comparison.unattributed_us,
        "(the whole change)": (comparison.new_us or 0) - (comparison.base_us or 0),
    }
    rows += [Row({"nodes": name, "delta_us": us}, summary=True) for name, us in sums.items()]
    return Table(f"{comparison.name}, by operator", _COLUMNS, tuple(rows), width=WIDTH)


def _row(row: Blame) -> Row:
    names, low, high = row.new or row.base, row.low_us, row.high_us
    more = f" +{len(names) - 1}" * (len(names) > 1)
    tone: Tone = "bad" if (low or 0) > 0 else "good" if (high or 0) < 0 else "plain"
    ends = [units.format_time(end, signed=True) for end in (low, high) if end is not None]
    cells = {
        "nodes": shortened(names[0], 40 - len(more)) + more,
        "interval": " to ".join(ends) or None,
        "types": shortened(row.types, 50) or None,
    }
    return Row(
        {**cells, "delta_us": row.delta_us, "base_us": row.base_us, "new_us": row.new_us}, tone
    )
