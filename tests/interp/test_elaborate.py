"""Flattening that keeps each node's instance changes nothing that a design computes."""

import pytest

from hwdsl.interp import TwoState
from hwdsl.sim import Simulator
from tests.support import netlists


@pytest.mark.parametrize("seed", range(8))
def test_unfolded_and_folded_designs_agree(seed):
    module = netlists.everything(seed, races=seed % 2)
    folded, unfolded = Simulator(module, "interp"), Simulator(module, semantics={"u1": TwoState})
    for row in netlists.random_stimulus(module, seed, 20):
        assert folded(**row) == unfolded(**row)
    assert folded.peek("u1.u0.o0") == unfolded.peek("u1.u0.o0")
