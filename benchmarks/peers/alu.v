// The peer of examples/alu.py. Codes 10 to 15 are unused, and synthesis may do as it likes there.
module alu (input [3:0] op, input [31:0] a, b, output reg [31:0] result, output zero);
  always @* case (op)
    4'd0: result = a + b;
    4'd1: result = a - b;
    4'd2: result = a & b;
    4'd3: result = a | b;
    4'd4: result = a ^ b;
    4'd5: result = a << b[4:0];
    4'd6: result = a >> b[4:0];
    4'd7: result = $signed(a) >>> b[4:0];
    4'd8: result = {31'd0, $signed(a) < $signed(b)};
    4'd9: result = {31'd0, a < b};
    default: result = 32'bx;
  endcase

  assign zero = result == 0;
endmodule
