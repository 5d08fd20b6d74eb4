"""The designs that simulators are timed on really do the work that their names claim."""

from collections import defaultdict

from benchmarks import designs
from hwdsl.interp import TwoState, Walker
from hwdsl.ir import Op, module_of
from hwdsl.passes import for_simulation, prune


def test_a_random_netlist_is_alive_throughout():
    flat = prune(for_simulation(module_of(designs.random_netlist(2000))))
    ops = [node for node in flat.nodes if node.args]
    assert sum(node.op not in (Op.SLICE, Op.CONCAT) for node in ops) >= 1900
    walker, seen = Walker(flat, TwoState()), defaultdict(list)
    for cycle in range(80):
        walker.step(["CLK"])
        for node in ops if cycle >= 40 else ():
            seen[node].append(walker.value(node))
    assert sum(len(set(values)) == 1 for values in seen.values()) < len(ops) / 100
    selects = [seen[node.args[0]] for node in ops if node.op is Op.MUX]
    assert sum(8 <= sum(values) <= 32 for values in selects) > 0.9 * len(selects)
