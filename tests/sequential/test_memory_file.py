import hwdsl as m


def test_a_file_fills_a_memory_and_what_it_skips_is_zero(tmp_path):
    (tmp_path / "rom.hex").write_bytes(b"\xef\xbb\xbf7f ff // two\r\n@4 80\r\n@1 fe\r\n")
    assert m.read_memory_file(tmp_path / "rom.hex", m.UInt[8]) == [0x7F, 0xFE, 0, 0, 0x80]
    words = m.read_memory_file(tmp_path / "rom.hex", m.SInt[8])
    sim = m.Simulator(m.Memory(8, m.SInt[8], read_only=True, init=words), backend="interp")
    assert [sim(RADDR=address) for address in range(6)] == [127, -2, 0, 0, -128, 0]
