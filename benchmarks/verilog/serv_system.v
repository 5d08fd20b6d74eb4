module serv_system (input clk, output [31:0] checksum, output [31:0] rounds);
  wire reset, fetch, fetched, request, writing, done;
  wire [31:0] fetch_address, instruction, address, write_data, read_data;
  wire [3:0] lanes;

  serv_rf_top core (
      .clk(clk), .i_rst(reset), .i_timer_irq(1'b0),
      .o_ibus_cyc(fetch), .o_ibus_adr(fetch_address), .i_ibus_ack(fetched),
      .i_ibus_rdt(instruction),
      .o_dbus_cyc(request), .o_dbus_we(writing), .o_dbus_adr(address), .o_dbus_sel(lanes),
      .o_dbus_dat(write_data), .i_dbus_ack(done), .i_dbus_rdt(read_data),
      .i_ext_rd(32'd0), .i_ext_ready(1'b0)
  );
  core_memory memory (
      .clk(clk), .reset(reset),
      .fetch(fetch), .fetch_address(fetch_address), .fetched(fetched), .instruction(instruction),
      .request(request), .address(address), .strobes(writing ? lanes : 4'd0),
      .write_data(write_data), .done(done), .read_data(read_data),
      .checksum(checksum), .rounds(rounds)
  );
endmodule
