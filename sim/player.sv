// Plays a job through the core, so that Python wakes once for thousands of rows.
// A job lives in the caller's memory: `prizma.sim.jobs` describes its words.
module player (
`ifndef OWN_CLOCK
    input logic clk,
`endif
    input logic [63:0] job,  // its address
    input logic start,  // a change begins the job...
    output logic done  // ...and this follows `start` when it ends
);
  import "DPI-C" function longint peek(longint address, longint index);
  import "DPI-C" function void poke(longint address, longint index, longint word);
  `include "job_fields.svh"

`ifdef OWN_CLOCK
  logic clk = 0;
  always #5 clk = ~clk;
`endif

  logic rst = 1, running = 0, row_valid = 0, result_ready = 0;
  logic row_ready, result_valid, idle, state_valid;
  logic [63:0] beat = 0, request = 0, result;
  logic [31:0] state_data, random = 1;
  logic [95:0] saturations;
  longint stimulus, count, responses, expected, to_state, gaps, stalls, patience, trace_from;
  longint sent, received, cycles, waited;
  initial done = 0;

  prizma_core core (
      .clk(clk),
      .rst(rst),
      .rows__valid(row_valid),
      .rows__ready(row_ready),
      .rows__payload(beat),
      .results__valid(result_valid),
      .results__ready(result_ready),
      .results__payload(result),
      .idle(idle),
      .clear_counts(0),
      .state_request(request),
      .state_valid(state_valid),
      .state_data(state_data),
      .saturations(saturations)
  );

  task automatic respond(longint word);
    if (received < expected) poke(responses, received, word);
    received++;
    waited = 0;
  endtask

  always @(posedge clk) begin
    rst <= 0;
    request <= 0;
    random <= random * 1664525 + 1013904223;
    if (!running && start != done && !rst) begin
      stimulus = peek(job, STIMULUS);
      count = peek(job, COUNT);
      responses = peek(job, RESPONSES);
      expected = peek(job, EXPECTED);
      to_state = peek(job, TO_STATE);
      gaps = peek(job, GAPS);
      stalls = peek(job, STALLS);
      patience = peek(job, PATIENCE);
      trace_from = peek(job, TRACE_FROM);
      {sent, received, cycles, waited} = 0;
      running <= 1;
    end else if (running) begin
      waited++;
      if (received < expected) cycles++;
      if (result_valid && result_ready) respond(result);
      if (state_valid) respond(state_data);
      result_ready <= random[23:16] >= stalls;
      if (!row_valid || row_ready) begin
        row_valid <= 0;
        if (sent < count && (to_state ? idle : random[31:24] >= gaps)) begin
`ifdef TRACE
          if (sent == trace_from) begin
            $dumpfile("wave.vcd");
            $dumpvars;
          end
`endif
          if (to_state) request <= peek(stimulus, sent);
          else {row_valid, beat} <= {1'b1, peek(stimulus, sent)};
          sent++;
          waited = 0;
        end
      end
      // The short wait lets the last state write land, and any stray response show itself.
      if ((sent == count && received >= expected && idle && waited > 16) || waited > patience || received > expected) begin
        poke(job, RECEIVED, received);
        poke(job, CYCLES, cycles);
        poke(job, HUNG, waited > patience);
        for (int part = 0; part < 3; part++) poke(job, SATURATIONS + part, saturations[32*part+:32]);
        running <= 0;
        done <= start;
      end
    end
  end
endmodule
