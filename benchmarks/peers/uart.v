// The peer of examples/uart.py.
module transmitter #(parameter DIVISOR = 104) (
    input CLK, RESET, input [7:0] data, input valid, output tx, ready
);
  reg [$clog2(DIVISOR)-1:0] timer = 0;
  reg [3:0] bits_left = 0;
  reg [8:0] frame = 9'h1ff;

  assign tx = frame[0];
  assign ready = bits_left == 0;

  always @(posedge CLK)
    if (RESET) begin
      timer <= 0;
      bits_left <= 0;
      frame <= 9'h1ff;
    end else if (ready) begin
      if (valid) begin
        frame <= {data, 1'b0};
        bits_left <= 10;
      end
    end else if (timer == DIVISOR - 1) begin
      timer <= 0;
      frame <= {1'b1, frame[8:1]};
      bits_left <= bits_left - 1'b1;
    end else timer <= timer + 1'b1;
endmodule

module receiver #(parameter DIVISOR = 104) (
    input CLK, RESET, input rx, output reg [7:0] data = 0, output valid
);
  localparam IDLE = 0, START = 1, DATA = 2, STOP = 3;
  reg [1:0] state = IDLE;
  reg [$clog2(DIVISOR)-1:0] timer = 0;
  reg [2:0] index = 0;

  assign valid = state == STOP && timer == 0 && rx;

  always @(posedge CLK)
    if (RESET) {state, timer, index, data} <= 0;
    else if (state == IDLE) begin
      if (!rx) begin
        state <= START;
        timer <= DIVISOR / 2 - 1;
      end
    end else if (timer != 0) timer <= timer - 1'b1;
    else begin
      timer <= DIVISOR - 1;
      case (state)
        START: state <= rx ? IDLE : DATA;
        DATA: begin
          data <= {rx, data[7:1]};
          index <= index + 1'b1;
          if (index == 7) state <= STOP;
        end
        default: state <= IDLE;
      endcase
    end
endmodule

module loopback #(parameter DIVISOR = 104) (
    input [7:0] data, input valid, output ready, line, output [7:0] received, output done,
    input CLK, RESET
);
  transmitter #(DIVISOR) transmitter (CLK, RESET, data, valid, line, ready);
  receiver #(DIVISOR) receiver (CLK, RESET, line, received, done);
endmodule
