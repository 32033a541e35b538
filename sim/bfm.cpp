// What a bus-functional model (BFM) needs from C++: access to Python's arrays and, without cocotb, a clock.
#include "Vtop.h"

// Every other symbol of a library is hidden, so that designs loaded into one process cannot call each other's code.
#define EXPORTED __attribute__((visibility("default")))

extern "C" {
long long peek(long long address, long long index) { return reinterpret_cast<long long*>(address)[index]; }
void poke(long long address, long long index, long long word) { reinterpret_cast<long long*>(address)[index] = word; }

// The core has written `word` at a state address. If that changes it, add it to the log, which `monitor.py` reads.
struct ChangeLog {
    long long count, room, *changes, *words;
};

void note_write(long long log_address, long long address, long long word) {
    auto* log = reinterpret_cast<ChangeLog*>(log_address);
    if (!log || log->words[address] == word || log->words[address] < 0) return;
    log->words[address] = word;
    if (log->count < log->room) log->changes[log->count] = address << 32 | word;
    log->count++;
}

#ifndef OWN_CLOCK
struct Simulation {
    VerilatedContext context;
    Vtop top{(context.threads(1), &context)};
};

EXPORTED Simulation* bfm_open() { return new Simulation; }

EXPORTED void bfm_close(Simulation* simulation) {
    Verilated::threadContextp(&simulation->context);
#if VM_COVERAGE
    simulation->context.coveragep()->write();
#endif
    delete simulation;
}

EXPORTED void bfm_run(Simulation* simulation, long long job) {
    Verilated::threadContextp(&simulation->context);
    Vtop& top = simulation->top;
    top.job = job;
    top.start = !top.start;
    do {
        top.clk = 0;
        top.eval();
        top.clk = 1;
        top.eval();
    } while (top.done != top.start);
}
#endif
}
