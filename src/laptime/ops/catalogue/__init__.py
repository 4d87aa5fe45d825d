"""The portable operators. Each is defined once: its inputs, its work and its reference.

Workers import this package, so the rules in `measure/worker/__init__.py` hold here, NumPy aside.
"""

from . import (
    convolution,
    elementwise,
    indexing,
    layout,
    normalisation,
    pooling,
    products,
    reduction,
    sequences,
)

_FAMILIES = (
    products,
    convolution,
    pooling,
    normalisation,
    elementwise,
    reduction,
    indexing,
    layout,
    sequences,
)
CATALOGUE = {operator.name: operator for family in _FAMILIES for operator in family.OPERATORS}
