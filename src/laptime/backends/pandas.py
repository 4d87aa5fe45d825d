"""pandas: frames are compared column by column, so that each keeps its own dtype."""

from __future__ import annotations

from typing import Any

import pandas as pd

from .framework import Framework


class Adapter(Framework):
    def unwrap(self, value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            columns = [column.to_numpy() for _, column in value.items()]
            return {"index": value.index, "names": value.columns, "columns": columns}
        if isinstance(value, pd.Series):
            return {"index": value.index, "values": value.to_numpy()}
        return value
