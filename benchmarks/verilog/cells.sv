// FIFOs and RAMs that are built in other ways than hwdsl's own. None has initial contents.
// FAULT plants a fault: 1 shows only near the last word, 2 is in a flag, and 3 is in one data bit.

// Pointers with a wrap bit.
module wrap_bit #(W = 8, N = 4, FAULT = 0) (
    input CLK, RESET, wr_en, rd_en, input [W-1:0] I, output full, empty, output [W-1:0] O);
  localparam A = $clog2(N);
  reg [W-1:0] words[N];
  reg [A:0] rd, wr;
  function automatic [A:0] after(input [A:0] p);
    after = p[A-1:0] == N - 1 ? {~p[A], {A{1'b0}}} : p + 1'b1;
  endfunction
  assign full = rd == {~wr[A], wr[A-1:0]}, O = words[rd[A-1:0]];
  assign empty = rd == wr && !(FAULT == 2 && rd[A]);
  always @(posedge CLK) begin
    if (wr_en && (!full || FAULT == 1)) words[wr[A-1:0]] <= FAULT == 3 && &I[W-1:W-4] ? I ^ 2 : I;
    if (wr_en && !full) wr <= after(wr);
    if (rd_en && !empty) rd <= after(rd);
    if (RESET) {rd, wr} <= 0;
  end
endmodule

// A head, and a count from which the tail follows.
module head_count #(W = 8, N = 4, FAULT = 0) (
    input CLK, RESET, wr_en, rd_en, input [W-1:0] I, output full, empty, output [W-1:0] O);
  localparam A = $clog2(N);
  reg [W-1:0] words[N];
  reg [A-1:0] head;
  reg [A:0] count;
  wire [A+1:0] sum = head + count;
  wire [A-1:0] tail = sum >= N ? sum - N : sum;
  wire put = wr_en && !full, take = rd_en && !empty;
  assign full = count == N + (FAULT == 2), empty = count == 0, O = words[head];
  always @(posedge CLK) begin
    if (put && !(FAULT == 1 && count == N - 1)) words[tail] <= FAULT == 3 ? I | 4 : I;
    if (take) head <= head == N - 1 ? 0 : head + 1;
    count <= count + put - take;
    if (RESET) {head, count} <= 0;
  end
endmodule

// Every write shifts all the words along.
module shifting #(W = 8, N = 4, FAULT = 0) (
    input CLK, RESET, wr_en, rd_en, input [W-1:0] I, output full, empty, output [W-1:0] O);
  reg [W-1:0] words[N];
  reg [$clog2(N):0] count;
  wire [$clog2(N)-1:0] oldest = count - 1;
  wire put = wr_en && !full, take = rd_en && !empty;
  assign full = count == N - (FAULT == 2), empty = count == 0, O = words[oldest];
  always @(posedge CLK) begin
    if (put) words[0] <= FAULT == 3 ? I & ~(1 << W - 1) : I;
    if (put) for (int i = 1; i < N - (FAULT == 1); i++) words[i] <= words[i-1];
    count <= RESET ? 0 : count + put - take;
  end
endmodule

// A register holds the head. With BYPASS, a word goes straight to it if the RAM is empty, and the
// timing is that of hwdsl's FIFO; without, a word shows one cycle later.
module output_stage #(W = 8, N = 4, FAULT = 0, BYPASS = 1) (
    input CLK, RESET, wr_en, rd_en, input [W-1:0] I, output full, empty, output reg [W-1:0] O);
  localparam A = $clog2(N);
  reg [W-1:0] words[1<<A];
  reg [A:0] rd, wr;
  reg valid;
  wire [A:0] stored = wr - rd;
  wire put = wr_en && !full, is_free = !valid || rd_en;
  wire passes = BYPASS && put && is_free && stored == 0, loads = is_free && stored != 0;
  assign full = stored + valid == N, empty = !valid;
  always @(posedge CLK) begin
    if (put && !passes) begin
      words[wr[A-1:0]] <= FAULT == 1 && stored == N - 2 ? O : I;
      wr <= wr + 1;
    end
    if (loads) rd <= rd + 1;
    if (loads || passes) O <= (loads ? words[rd[A-1:0]] : I) ^ (FAULT == 3 && rd == 5);
    if (is_free) valid <= loads || passes;
    if (RESET) {rd, wr} <= 0;
    if (RESET && FAULT != 2) valid <= 0;
  end
endmodule

// It keeps only Gray codes, and compares them as numbers.
module gray_only #(W = 8, N = 4, FAULT = 0) (
    input WCLK, WRESET, RCLK, RRESET, wr_en, rd_en, input [W-1:0] I,
    output full, empty, output [W-1:0] O);
  localparam A = $clog2(N);
  reg [W-1:0] words[N];
  reg [A:0] wr, wr_1, wr_2, rd, rd_1, rd_2;
  function automatic [A:0] number(input [A:0] code);
    for (int i = 0; i <= A; i++) number[i] = ^(code >> i);
  endfunction
  wire [A:0] tail = number(wr), head = number(rd), next_tail = tail + 1, next_head = head + 1;
  wire [A:0] used = tail - number(rd_2);
  assign full = used == N + (FAULT == 2), empty = head == number(wr_2), O = words[~head[A-1:0]];
  always @(posedge WCLK) begin
    if (wr_en && (!full || FAULT == 1)) words[~tail[A-1:0]] <= FAULT == 3 ? I | 1 : I;
    if (wr_en && !full) wr <= next_tail ^ next_tail >> 1;
    {rd_2, rd_1} <= {rd_1, rd};
    if (WRESET) {wr, rd_1, rd_2} <= 0;
  end
  always @(posedge RCLK) begin
    if (rd_en && !empty) rd <= next_head ^ next_head >> 1;
    {wr_2, wr_1} <= {wr_1, wr};
    if (RRESET) {rd, wr_1, wr_2} <= 0;
  end
endmodule

// An SRAM with active-low controls and an array for each byte. Its output lasts for one cycle.
module sram #(W = 8, N = 4, FAULT = 0) (
    input clk, cs_n, we_n, input [W/8-1:0] mask, input [$clog2(N)-1:0] addr, input [W-1:0] din,
    output reg [W-1:0] dout);
  for (genvar k = 0; k < W / 8; k++) begin : lane
    reg [7:0] bytes[N];
    wire is_on = mask[k] || FAULT == 1 && addr == N - 3;
    always @(posedge clk) begin
      if ((!cs_n || FAULT == 2) && !we_n && is_on) bytes[addr] <= din[8*k+:8];
      dout[8*k+:8] <= !cs_n && we_n ? bytes[FAULT == 3 ? addr & N / 2 - 1 : addr] : 'x;
    end
  end
endmodule
