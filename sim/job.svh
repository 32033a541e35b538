// What both bus-functional models do with a job: read its words from Python's memory, and write the responses there.
import "DPI-C" function longint peek(longint address, longint index);
import "DPI-C" function void poke(longint address, longint index, longint word);
`include "job_fields.svh"

longint stimulus, count, responses, expected, patience;
longint sent, received, cycles, waited;

task automatic open_job();
  stimulus = peek(job, STIMULUS);
  count = peek(job, COUNT);
  responses = peek(job, RESPONSES);
  expected = peek(job, EXPECTED);
  patience = peek(job, PATIENCE);
  {sent, received, cycles, waited} = 0;
endtask

function automatic longint next_word();
  next_word = peek(stimulus, sent);
  sent++;
  waited = 0;
endfunction

task automatic respond(longint word);
  if (received < expected) poke(responses, received, word);
  received++;
  waited = 0;
endtask

task automatic close_job();
  poke(job, RECEIVED, received);
  poke(job, CYCLES, cycles);
  poke(job, HUNG, waited > patience);
endtask
