"""SciPy: sparse matrices are compared by their entries, whatever their format."""

from __future__ import annotations

import sys
from typing import Any

from .framework import Framework


class Adapter(Framework):
    def unwrap(self, value: Any) -> Any:
        sparse = sys.modules.get("scipy.sparse")
        if sparse is None or not sparse.issparse(value):
            return value
        rows = value.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return {"shape": rows.shape, "rows": rows.indptr, "at": rows.indices, "values": rows.data}
