// What each core in the benchmarks is given: a reset at power-up, 4 KiB of memory with a port for
// instructions and one for data, and a register at address -4 for the program's results.
module core_memory (
    input clk,
    output reset,
    input fetch,
    input [31:0] fetch_address,
    output reg fetched = 0,
    output reg [31:0] instruction = 0,
    input request,
    input [31:0] address,
    input [3:0] strobes,
    input [31:0] write_data,
    output reg done = 0,
    output reg [31:0] read_data = 0,
    output reg [31:0] checksum = 0,
    output reg [31:0] rounds = 0
);
  reg [31:0] words[0:1023];
  initial begin
    `include "program.vh"
  end

  reg [3:0] age = 0;
  assign reset = !age[3];

  always @(posedge clk) begin
    if (reset) age <= age + 4'd1;
    fetched <= fetch && !fetched && !reset;
    if (fetch) instruction <= words[fetch_address[11:2]];
    done <= 0;
    if (request && !done && !reset) begin
      done <= 1;
      read_data <= words[address[11:2]];
      if (address[31]) begin
        checksum <= write_data;
        rounds <= rounds + 1;
      end else begin
        if (strobes[0]) words[address[11:2]][7:0] <= write_data[7:0];
        if (strobes[1]) words[address[11:2]][15:8] <= write_data[15:8];
        if (strobes[2]) words[address[11:2]][23:16] <= write_data[23:16];
        if (strobes[3]) words[address[11:2]][31:24] <= write_data[31:24];
      end
    end
  end
endmodule
