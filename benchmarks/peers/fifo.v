// The peers of m.FIFO, each in the usual form for its kind of depth.

// For a power of two: the pointers have one bit more, which tells full from empty.
module fifo_of_pointers #(parameter WIDTH = 8, DEPTH = 16, LATENCY = 0) (
    input [WIDTH-1:0] I, input wr_en, rd_en, output [WIDTH-1:0] O, output full, empty,
    input CLK, RESET
);
  localparam BITS = $clog2(DEPTH);
  reg [WIDTH-1:0] words [0:DEPTH-1];
  reg [WIDTH-1:0] late;
  reg [BITS:0] head = 0, tail = 0;

  assign empty = head == tail;
  assign full = head == {~tail[BITS], tail[BITS-1:0]};
  assign O = LATENCY ? late : words[head[BITS-1:0]];

  always @(posedge CLK) begin
    late <= words[head[BITS-1:0]];
    if (wr_en && !full) begin
      words[tail[BITS-1:0]] <= I;
      tail <= tail + 1'b1;
    end
    if (rd_en && !empty) head <= head + 1'b1;
    if (RESET) {head, tail} <= 0;
  end
endmodule

// For any depth: the words are counted.
module fifo_of_count #(parameter WIDTH = 8, DEPTH = 5, LATENCY = 0) (
    input [WIDTH-1:0] I, input wr_en, rd_en, output [WIDTH-1:0] O, output full, empty,
    input CLK, RESET
);
  reg [WIDTH-1:0] words [0:DEPTH-1];
  reg [WIDTH-1:0] late;
  reg [$clog2(DEPTH)-1:0] head = 0, tail = 0;
  reg [$clog2(DEPTH+1)-1:0] count = 0;
  wire writes = wr_en && !full, reads = rd_en && !empty;

  assign empty = count == 0;
  assign full = count == DEPTH;
  assign O = LATENCY ? late : words[head];

  always @(posedge CLK) begin
    late <= words[head];
    if (writes) begin
      words[tail] <= I;
      tail <= tail == DEPTH - 1 ? 0 : tail + 1'b1;
    end
    if (reads) head <= head == DEPTH - 1 ? 0 : head + 1'b1;
    if (writes && !reads) count <= count + 1'b1;
    else if (reads && !writes) count <= count - 1'b1;
    if (RESET) {head, tail, count} <= 0;
  end
endmodule
