// A bus-functional model (BFM) of the exported top's host. It drives a whole job through the AXI ports, so that Python
// wakes only once for thousands of rows. A job is an array in Python's memory, whose words `jobs.py` describes.
module bfm (
`ifndef OWN_CLOCK
    input logic clk,
`endif
    input logic [63:0] job,  // the array's address
    input logic start,  // a change begins the job...
    output logic done  // ...and this follows `start` when it ends
);
  `include "job.svh"

`ifdef OWN_CLOCK
  logic clk = 0;
  always #5 clk = ~clk;
`endif

  logic resetn = 0, running = 0, tvalid = 0, answer_ready = 0, awvalid = 0, wvalid = 0, arvalid = 0;
  logic tready, answer_valid, awready, wready, arready, bvalid, rvalid, irq;
  logic [63:0] word = 0, answer;
  logic [31:0] rdata, random = 1;
  logic [1:0] bresp, rresp;
  longint kind, gaps, stalls, trace_from, change_log = 0;
  initial done = 0;

  prizma core (
      .aclk(clk),
      .aresetn(resetn),
      .s_axis_tdata(word[15:0]),
      .s_axis_tlast(word[16]),
      .s_axis_tvalid(tvalid),
      .s_axis_tready(tready),
      .m_axis_tdata(answer),
      .m_axis_tlast(),
      .m_axis_tvalid(answer_valid),
      .m_axis_tready(answer_ready),
      .s_axi_awaddr({word[61:32], 2'b0}),
      .s_axi_awprot(0),
      .s_axi_awvalid(awvalid),
      .s_axi_awready(awready),
      .s_axi_wdata(word[31:0]),
      .s_axi_wstrb('1),
      .s_axi_wvalid(wvalid),
      .s_axi_wready(wready),
      .s_axi_bresp(bresp),
      .s_axi_bvalid(bvalid),
      .s_axi_bready(1),
      .s_axi_araddr({word[61:32], 2'b0}),
      .s_axi_arprot(0),
      .s_axi_arvalid(arvalid),
      .s_axi_arready(arready),
      .s_axi_rdata(rdata),
      .s_axi_rresp(rresp),
      .s_axi_rvalid(rvalid),
      .s_axi_rready(1),
      .irq(irq)
  );

  wire word_waits = (tvalid && !tready) || (awvalid && !awready) || (wvalid && !wready) || (arvalid && !arready);

  always @(posedge clk) begin
    resetn <= 1;
    random <= random * 1664525 + 1013904223;
    if (!running && start != done && resetn) begin
      open_job();
      kind = peek(job, KIND);
      gaps = peek(job, GAPS);
      stalls = peek(job, STALLS);
      trace_from = peek(job, TRACE_FROM);
      change_log = peek(job, CHANGE_LOG);
      random <= peek(job, SEED);
      running <= 1;
    end else if (running) begin
      waited++;
      if (received < expected) cycles++;
      if (answer_valid && answer_ready) respond(answer);
      if (bvalid) respond({bresp, 32'b0});
      if (rvalid) respond({rresp, rdata});
      answer_ready <= random[23:16] >= stalls;
      {tvalid, awvalid, wvalid, arvalid} <= {tvalid, awvalid, wvalid, arvalid} & ~{tready, awready, wready, arready};
      if (!word_waits && sent < count && random[31:24] >= gaps) begin
`ifdef TRACE
        if (sent == trace_from) begin
          $dumpfile("wave.vcd");
          $dumpvars;
        end
`endif
        word <= next_word();
        {tvalid, awvalid, wvalid, arvalid} <= {kind == FRAMES, kind == WRITES, kind == WRITES, kind == READS};
      end
      // Wait a few cycles after the last response, to catch a core that gives one too many.
      if ((sent == count && received >= expected && waited > 4) || waited > patience || received > expected) begin
        close_job();
        poke(job, IRQ, irq);
        running <= 0;
        done <= start;
      end
    end
  end

`ifdef OWN_CLOCK
  // Under cocotb, report each write to the core's state. `taps.py` writes these statements for each design.
  import "DPI-C" function void note_write(longint log, longint address, longint word);
  always @(posedge clk) begin
    `include "write_taps.svh"
  end
`endif
endmodule
