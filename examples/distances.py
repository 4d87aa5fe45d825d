"""Two ways to get the squared distances between all pairs of points."""

import numpy as np

points = np.random.default_rng(0).normal(size=(64, 32))


def broadcast():
    return ((points[:, None] - points[None, :]) ** 2).sum(axis=-1)


def matmul():
    squares = (points**2).sum(axis=1)
    return squares[:, None] + squares[None, :] - 2 * points @ points.T
