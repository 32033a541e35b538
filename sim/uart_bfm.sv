// A bus-functional model (BFM) of the host's end of a serial line. It sends a job's bytes, and collects the replies.
// Once all are sent, the job ends when the line has been quiet for `patience` cycles, or the replies fill their array.
module bfm (
    input logic clk,
    input logic [63:0] job,
    input logic start,
    output logic done
);
  `include "job.svh"

  logic running = 0, tx;
  logic [9:0] outgoing = '1;
  logic [7:0] incoming;
  int sending = 0, listening = 0;  // cycles left of a byte
  initial done = 0;

  prizma board (.aclk(clk), .reset(1'b0), .rx(outgoing[0]), .tx(tx), .irq());

  always @(posedge clk) begin
    if (!running && start != done) begin
      open_job();
      running <= 1;
    end else if (running) begin
      waited++;
      if (sending > 0) sending--;
      if (sending % DIVISOR == 0) outgoing <= {1'b1, outgoing[9:1]};
      if (sending == 0 && sent < count) begin
        outgoing <= {1'b1, 8'(next_word()), 1'b0};
        sending = 10 * DIVISOR;
      end
      if (sent == count && (waited > patience || received >= expected) && sending == 0) begin
        close_job();
        running <= 0;
        done <= start;
      end
    end
    // Receive: sample each bit in its middle, counting from the edge of the start bit.
    if (listening == 0 && !tx) listening = 9 * DIVISOR + DIVISOR / 2;
    else if (listening > 0) begin
      listening--;
      if (listening == 0) respond(incoming);
      else if (listening % DIVISOR == 0) incoming <= {tx, incoming[7:1]};
    end
  end
endmodule
