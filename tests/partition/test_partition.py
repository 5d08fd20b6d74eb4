"""Placement, halos and the report: all that needs no MPI."""

import sys
from collections import Counter

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.mesh import forecast, report
from hwdsl.partition.halo import message_size
from hwdsl.partition.part import part_of, request_of
from hwdsl.partition.placement import Placer
from hwdsl.partition.subdomain import subdomain_of
from tests.support.mesh_designs import Clocked, Ring, Torus, Word


class Tile(m.Generator2):
    def __init__(self):
        self.value = m.Register(Word)()

    def __call__(self, around: m.Array[4, Word]) -> Word:
        self.value = (around[0] + around[1]) ^ (around[2] * around[3]) ^ 1
        return self.value.prev()


class Grid(m.Generator2):
    """Each tile reads the 16 bits of its four neighbours. `stride` jumbles the source order."""

    def __init__(self, columns, rows, wraps=False, stride=1):
        self.io = io = m.IO(total=m.Out(Word))
        count = columns * rows
        places = [divmod(index * stride % count, columns)[::-1] for index in range(count)]
        tiles = {(x, y): Tile()(name=f"tile_{x}_{y}") for x, y in places}
        for (x, y), tile in tiles.items():
            near = [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]
            near = [(x % columns, y % rows) for x, y in near] if wraps else near
            tile.around @= m.array([tiles[p].O if p in tiles else Word(1) for p in near])
        io.total @= sum(tile.O for tile in tiles.values())


def partition(top, mesh):
    """Every rank's part. Under MPI, each rank takes the same steps for its own alone."""
    placement = Placer(top).place(mesh)
    subdomains = [subdomain_of(placement, rank, mesh.halo) for rank in range(mesh.size)]
    requests = list(map(request_of, subdomains))
    return [part_of(subdomain, requests) for subdomain in subdomains]


def quarters(path):
    x, y = map(int, path.split("_")[1:])
    return y // 2, x // 2


def parts(design, *shape, **options):
    found = partition(ir.module_of(design), m.Mesh(*shape, **options))
    for part in found:
        ir.verify(part.module)
    return found


def own(part):
    return {cell.name for cell in part.module.cells if cell.results() and cell.name[0] != "@"}


def traffic(messages):
    return {rank: message_size(pieces) for rank, pieces in messages.items()}


def test_a_rank_gets_one_message_from_each_neighbour_with_just_its_edge():
    found = parts(Grid(4, 4), 2, 2, place=quarters)
    assert own(found[1]) == {f"tile_{x}_{y}.value" for x in (2, 3) for y in (0, 1)}
    received = found[1].running.receives
    assert {rank: [piece.source for piece in pieces] for rank, pieces in received.items()} == {
        0: ["tile_1_0.value", "tile_1_1.value"],
        3: ["tile_2_2.value", "tile_3_2.value"],
    }
    assert found[0].running.sends[1] == received[0]
    assert all(part.works_ahead and not part.in_deltas for part in found)


def test_a_torus_sends_both_edges_in_the_same_message():
    found = parts(Grid(4, 4, wraps=True), 2, 2, place=quarters)
    assert traffic(found[0].running.receives) == {1: 8, 2: 8}


def test_a_deeper_halo_reaches_further_and_round_corners():
    found = parts(Grid(4, 4), 2, 2, place=quarters, halo=2)
    assert traffic(found[0].running.receives) == {1: 8, 2: 8, 3: 2}


def test_what_only_an_output_reads_is_not_sent_in_every_cycle():
    (part,) = (part for part in parts(Grid(4, 4), 2, 2, place=quarters) if part.outputs)
    assert sum(traffic(part.running.receives).values()) == 4 * 2
    assert not part.watching.receives
    assert sum(traffic(part.results.receives).values()) == 12 * 2


def test_a_memory_read_across_a_cut_is_mirrored_by_its_writes():
    found = parts(Torus(2, 1), 2)
    sizes = [piece.size for piece in found[0].running.receives[1] if "recent" in piece.cell]
    assert sizes == [1, 1, 2]


@pytest.mark.parametrize("stride", [1, 37])
def test_automatic_placement_finds_the_short_cut_in_any_source_order(stride):
    found = parts(Grid(16, 4, stride=stride), 2)
    assert [len(own(part)) for part in found] == [32, 32]
    assert traffic(found[0].running.receives) == {1: 4 * 2}


def test_uneven_counts_are_shared_out_as_evenly_as_can_be():
    assert sorted(len(own(part)) for part in parts(Grid(5, 5), 3)) == [8, 8, 9]


def test_an_instance_that_holds_everything_is_opened():
    class Chip(m.Circuit):
        io = m.IO(total=m.Out(Word)) + m.ClockIO()
        io.total @= Grid(4, 4)(name="grid").total

    assert [len(own(part)) for part in parts(Chip, 4)] == [4] * 4


def test_one_heavy_tile_among_light_ones_is_placed_in_silence(capfd):
    class Lopsided(m.Generator2):
        def __init__(self):
            self.heavy = m.Register(Word)()
            self.light = [m.Register(Word)() for _ in range(20)]

        def __call__(self, x: Word) -> Word:
            for index in range(200):
                x = x * self.heavy + index
            self.heavy = x
            for register in self.light:
                x = register(x)
            return x

    assert sum(len(own(part)) for part in parts(Lopsided(), 16)) == 21
    assert capfd.readouterr() == ("", "")


def test_ranks_may_be_left_with_nothing():
    names = Counter(name for part in parts(Grid(2, 1), 3, 3) for name in own(part))
    assert names == {"tile_0_0.value": 1, "tile_1_0.value": 1}


def test_what_the_function_leaves_out_joins_its_neighbours():
    found = parts(Grid(5, 1), 2, place={"tile_0_0": 1, "tile_4_0.value": 0}.get)
    assert own(found[1]) >= {"tile_0_0.value", "tile_1_0.value"}
    assert own(found[0]) >= {"tile_3_0.value", "tile_4_0.value"}


def test_gated_clocks_need_one_exchange_and_divided_ones_need_rounds():
    assert [parts(Clocked(divided), 2)[0].in_deltas for divided in (False, True)] == [False, True]


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: m.Mesh(), m.KindError, "needs a shape"),
        (lambda: m.Mesh((2, 2)), m.KindError, r"must be an int, not \(2, 2\)"),
        (lambda: m.Mesh(2, 0), m.RangeError, "at least 1, not 0"),
        (lambda: m.Mesh(1000, 1000), m.LimitError, "at most 65,536 ranks"),
        (lambda: m.Mesh(2, halo=0), m.RangeError, "halo must be at least 1"),
        (lambda: m.Mesh(2, halo=5000), m.LimitError, "halo must be at most 1,024"),
        (lambda: m.Mesh(2, place={}), m.KindError, "must be a function"),
        (lambda: parts(Ring(2), 2, place=lambda p: 2), m.RangeError, r"'stage0'\) gave 2, which"),
        (lambda: parts(Ring(2), 2, 2, place=lambda p: (0, -1)), m.RangeError, "outside Mesh"),
        (lambda: parts(Ring(2), 2, 2, place=lambda p: (0,)), m.KindError, r"within \(2, 2\)"),
        (lambda: parts(Ring(2), 2, place=lambda p: 0.5), m.KindError, "gave 0.5"),
        (lambda: report(Ring(2), 4), m.KindError, "must be a Mesh"),
        (lambda: report(Ring(2), latency=-1), m.RangeError, "latency must be"),
        (lambda: report(Ring(2), bandwidth="fast"), m.KindError, "bandwidth must be"),
    ],
)
def test_bad_arguments_are_named(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(m.ToolError, match=r"pip install 'hwdsl\[mpi\]'"):
        parts(Grid(4, 4), 2)


def test_the_report_needs_no_mpi_and_labels_its_prediction(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.setattr(forecast, "_MEASURED_SECONDS", 0.001)
    made = report(Grid(4, 4), m.Mesh(2, 2, place=quarters))
    assert [(x.neighbours, x.bytes_sent, x.bytes_received) for x in made.loads] == [(2, 8, 8)] * 4
    assert [x.state_bytes for x in made.loads] == [(4 + 4) * 2] * 4
    assert [row.ranks for row in made.scaling] == [2**power for power in range(1, 11)]
    assert made.one_core > 0
    assert "Prediction, not a measurement, for a latency of 2 us and 10 GB/s" in str(made)


def test_the_prediction_is_bound_by_compute_or_by_the_network(monkeypatch):
    monkeypatch.setattr(forecast, "_measure", lambda flat: 1e-3)
    design, mesh = Grid(4, 4, wraps=True), m.Mesh(2, 2, place=quarters)
    quick = report(design, mesh, latency=1e-9)
    assert quick.predicted.cycles_per_second == pytest.approx(1000 * quick.ops / quick.loads[0].ops)
    slow = report(design, mesh, latency=0.5, bandwidth=16 / 1.5)
    assert slow.predicted.cycles_per_second == pytest.approx(1 / (0.5 + 1.5))
