"""Random values for inputs."""

from __future__ import annotations

import random

import numpy as np

from hwdsl.ir import Scalar
from hwdsl.sim.columns import storage
from hwdsl.sim.engine import Array

_EDGE_CASES = 0.2  # their share of all values


def _edge_cases(width: int) -> list[int]:
    """Both ends of the signed and the plain range, and shift amounts around the width."""
    half = 1 << (width - 1)
    return [each % (2 * half) for each in (0, 0, 1, 2, -1, half, half - 1, width - 1, width)]


def random_value(rng: random.Random, width: int) -> int:
    if width > 1 and rng.random() < _EDGE_CASES:
        return rng.choice(_edge_cases(width))
    return rng.getrandbits(width)


def random_column(rng: np.random.Generator, shape: Scalar, axes: tuple[int, ...]) -> Array:
    """Values over cycles, or cycles and lanes. An enum takes only its members."""
    width, dtype = shape.width, storage(shape.width)
    if shape.members:
        return rng.choice(np.array([value for _, value in shape.members], dtype), axes)
    if width == 1:
        # Long stretches of mostly 0 or mostly 1 fill and drain queues, which even odds would not.
        odds = rng.choice([0.1, 0.5, 0.5, 0.9], (axes[0] // 64 + 1, *axes[1:]))
        return (rng.random(axes) < odds.repeat(64, axis=0)[: axes[0]]).astype(dtype)
    column: Array = np.zeros(axes, dtype)
    for low in range(0, width, 64):
        part = rng.integers(0, 1 << min(64, width - low), axes, np.uint64)
        column |= part.astype(dtype) << low
    edge_cases = rng.choice(np.array(_edge_cases(width), dtype), axes)
    return np.where(rng.random(axes) < _EDGE_CASES, edge_cases, column)


def random_ticks(rng: np.random.Generator, clocks: int, cycles: int) -> Array:
    """[clock, cycle] of 0 and 1. One clock ticks, or all: each set of clocks has its own code."""
    choices = np.vstack([np.eye(clocks, dtype=np.uint64), np.ones(clocks, np.uint64)])
    # The odds change, so that each clock is the fast one for a while.
    stretches = rng.dirichlet(np.ones(clocks + 1), cycles // 32 + 1)
    chosen = np.concatenate([rng.choice(clocks + 1, 32, p=odds) for odds in stretches])
    ticks: Array = choices[chosen[:cycles]].T
    return ticks
