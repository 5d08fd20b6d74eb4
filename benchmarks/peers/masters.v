// The peers of examples/masters.py.
module uart_master #(parameter DIVISOR = 104) (
    output ready, output reg tx = 1, input [7:0] data, input valid, CLK, RESET
);
  reg [$clog2(DIVISOR)-1:0] timer = 0;
  reg [3:0] bits_left = 0;
  reg [7:0] frame = 0;
  wire tick = timer == DIVISOR - 1;

  assign ready = bits_left == 0;

  always @(posedge CLK) begin
    timer <= ready || tick ? 0 : timer + 1'b1;
    if (ready) frame <= data;
    else if (tick) frame <= {1'b1, frame[7:1]};
    if (RESET) {tx, bits_left} <= 5'h10;
    else if (ready) begin
      if (valid) {tx, bits_left} <= 10;
    end else if (tick) {tx, bits_left} <= {frame[0], bits_left - 1'b1};
  end
endmodule

module spi_master #(parameter DIVISOR = 25) (
    output ready, sck, output reg [7:0] shift = 0, input miso, input [7:0] data,
    input valid, CLK, RESET
);
  reg [$clog2(DIVISOR)-1:0] timer = 0;
  reg [3:0] half = 0;
  reg idle = 1;
  wire tick = timer == DIVISOR - 1;

  assign {ready, sck} = {idle, half[0]};

  always @(posedge CLK) begin
    timer <= idle || tick ? 0 : timer + 1'b1;
    if (RESET) {idle, half, shift} <= 13'h1000;
    else if (idle) begin
      if (valid) {idle, shift} <= {1'b0, data};
    end else if (tick) begin
      {idle, half} <= {1'b0, half} + 1'b1;
      if (sck) shift <= {shift[6:0], miso};
    end
  end
endmodule

module i2c_master #(parameter DIVISOR = 125) (
    output ready, output reg scl = 1, output reg sda = 1, output reg refused = 0,
    input scl_in, sda_in, input [6:0] address, input [7:0] data, input valid, CLK, RESET
);
  localparam IDLE = 0, START = 1, HOLD = 2, SETUP = 3, RISE = 4, HIGH = 5, FREE = 6;
  reg [2:0] state = IDLE;
  reg [$clog2(DIVISOR)-1:0] timer = 0;
  reg [4:0] count = 0;
  reg [15:0] bits = 0;
  wire tick = timer == DIVISOR - 1;
  wire is_ack = count == 8 || count == 17, is_stop = count == 18 || refused;

  assign ready = state == IDLE;

  always @(posedge CLK) begin
    timer <= ready || state == RISE || tick ? 0 : timer + 1'b1;
    if (ready) {bits, count} <= {address, 1'b0, data, 5'd0};
    else if (state == HIGH && tick) begin
      count <= count + 1'b1;
      if (!is_ack) bits <= bits << 1;
    end
    if (RESET) {state, scl, sda, refused} <= 6'b000110;
    else
      case (state)
        IDLE: if (valid) {state, sda, refused} <= {START[2:0], 2'b00};
        START: if (tick) {state, scl} <= {HOLD[2:0], 1'b0};
        HOLD: if (tick) {state, sda} <= {SETUP[2:0], !is_stop && (is_ack || bits[15])};
        SETUP: if (tick) {state, scl} <= {RISE[2:0], 1'b1};
        RISE: if (scl_in) state <= HIGH;
        HIGH:
          if (tick) begin
            if (is_stop) {state, sda} <= {FREE[2:0], 1'b1};
            else begin
              {state, scl} <= {HOLD[2:0], 1'b0};
              if (is_ack) refused <= sda_in;
            end
          end
        default: if (tick) state <= IDLE;
      endcase
  end
endmodule
