import random

import pytest

import hwdsl as m
from hwdsl import lib

Byte = m.UInt[8]

# For each buffer: (I.ready, O.valid) from the number of words inside, I.valid and O.ready.
BUFFERS = {
    "queue of 1": (lambda: lib.Queue(Byte, 1), lambda held, valid, ready: (held < 1, held > 0)),
    "queue of 3": (lambda: lib.Queue(Byte, 3), lambda held, valid, ready: (held < 3, held > 0)),
    "stage": (
        lambda: lib.PipelineStage(Byte),
        lambda held, valid, ready: (ready or not held, held),
    ),
    "skid": (lambda: lib.SkidBuffer(Byte), lambda held, valid, ready: (not held, valid or held)),
}


@pytest.mark.parametrize("name", BUFFERS)
def test_words_come_out_in_order_and_on_time(simulator, name):
    make, handshake = BUFFERS[name]
    sim, rng, inside, moved = simulator(make()), random.Random(0), [], 0
    for cycle in range(200):
        valid, ready, word = rng.getrandbits(1), rng.getrandbits(1), rng.getrandbits(8)
        if cycle % 50 == 49:
            sim.reset()
            inside.clear()
        sim.poke(I_valid=valid, I_data=word, O_ready=ready)
        takes, offers = handshake(len(inside), valid, ready)
        sim.expect(I_ready=takes, O_valid=offers)
        if takes and valid:
            inside.append(word)
        if offers:
            sim.expect(O_data=inside[0])
        if offers and ready:
            del inside[0]
            moved += 1
        sim.step()
    assert moved > 40


class Packet(m.Product):
    last = m.Bit
    byte = Byte


class Chain(m.Generator2):
    def __init__(self):
        Stream = m.ReadyValid[Packet]
        self.io = m.IO(I=m.Consumer(Stream), O=m.Producer(Stream))
        stream = self.io.I
        for circuit in (lib.SkidBuffer(Packet), lib.Queue(Packet, 2), lib.PipelineStage(Packet)):
            buffer = circuit()
            buffer.I @= stream
            stream = buffer.O
        self.io.O @= stream


def test_a_chain_of_buffers_moves_a_word_in_every_cycle(simulator):
    sim = simulator(Chain())
    sim.poke(I_valid=1, O_ready=1)
    for count in range(10):
        sim.poke(I_data_byte=count, I_data_last=count % 2)
        sim.expect(I_ready=1, O_valid=count >= 2)
        if count >= 2:
            sim.expect(O_data_byte=count - 2, O_data_last=count % 2)
        sim.step()
