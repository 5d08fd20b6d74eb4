module picorv32_system (input clk, output [31:0] checksum, output [31:0] rounds);
  wire reset, request, done;
  wire [31:0] address, write_data, read_data;
  wire [3:0] strobes;

  picorv32 #(.ENABLE_MUL(1)) core (
      .clk(clk), .resetn(!reset),
      .mem_valid(request), .mem_ready(done), .mem_addr(address),
      .mem_wdata(write_data), .mem_wstrb(strobes), .mem_rdata(read_data),
      .pcpi_wr(1'b0), .pcpi_rd(32'd0), .pcpi_wait(1'b0), .pcpi_ready(1'b0), .irq(32'd0)
  );
  core_memory memory (
      .clk(clk), .reset(reset), .fetch(1'b0), .fetch_address(32'd0),
      .request(request), .address(address), .strobes(strobes), .write_data(write_data),
      .done(done), .read_data(read_data), .checksum(checksum), .rounds(rounds)
  );
endmodule
