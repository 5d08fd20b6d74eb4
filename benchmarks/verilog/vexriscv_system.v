module vexriscv_system (input clk, output [31:0] checksum, output [31:0] rounds);
  wire reset, fetch, fetched, request, writing, done;
  wire [29:0] fetch_word, word;
  wire [31:0] instruction, write_data, read_data;
  wire [3:0] lanes;

  VexRiscv core (
      .clk(clk), .reset(reset), .externalResetVector(32'd0),
      .timerInterrupt(1'b0), .softwareInterrupt(1'b0), .externalInterruptArray(32'd0),
      .iBusWishbone_STB(fetch), .iBusWishbone_ADR(fetch_word), .iBusWishbone_ACK(fetched),
      .iBusWishbone_DAT_MISO(instruction), .iBusWishbone_ERR(1'b0),
      .dBusWishbone_STB(request), .dBusWishbone_WE(writing), .dBusWishbone_ADR(word),
      .dBusWishbone_SEL(lanes), .dBusWishbone_DAT_MOSI(write_data), .dBusWishbone_ACK(done),
      .dBusWishbone_DAT_MISO(read_data), .dBusWishbone_ERR(1'b0)
  );
  core_memory memory (
      .clk(clk), .reset(reset),
      .fetch(fetch), .fetch_address({fetch_word, 2'b00}),
      .fetched(fetched), .instruction(instruction),
      .request(request), .address({word, 2'b00}), .strobes(writing ? lanes : 4'd0),
      .write_data(write_data), .done(done), .read_data(read_data),
      .checksum(checksum), .rounds(rounds)
  );
endmodule
