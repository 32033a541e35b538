"""The cocotb bench. It runs inside the simulator, in a folder that holds its plan and takes its outcome."""

from __future__ import annotations

import pickle
from copy import copy
from pathlib import Path
from typing import Any

import cocotb
from cocotb.task import bridge, resume
from cocotb.triggers import Timer

from prizma.errors import SimulationError
from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.pool import experts_in_use
from prizma.sim.cosimulation import OUTCOME, PLAN, PROGRESS, Outcome, Plan
from prizma.sim.jobs import Job
from prizma.sim.monitor import Monitor
from prizma.sim.scoreboard import Scoreboard, Traced
from prizma.sim.transport import BfmCore


@cocotb.test()
async def learns_bit_for_bit(bfm: Any) -> None:
    plan: Plan = pickle.loads(Path(PLAN).read_bytes())

    async def run_job(job: Job) -> None:
        bfm.job.value, bfm.start.value = job.address, 1 - int(bfm.done.value)
        await bfm.done.value_change

    def report_progress(rows: int) -> None:
        Path(PROGRESS).write_text(str(rows))

    def run() -> Outcome:
        core = BfmCore(plan.config, plan.state, resume(run_job), plan.traffic)
        board = Scoreboard(plan.config, plan.state, core, Monitor(plan.config), report_progress, plan.trace_row)
        scores = evaluate(board, plan.stream)
        board.compare_state()  # The last test rows must have changed nothing.
        tally, experts = copy(board.tally), experts_in_use(core.read_state())
        board.partial_fit(*plan.mixed)
        return Outcome(scores, tally, core.transport.cycles, experts)

    await Timer(1, "ns")  # until the bus-functional model's initial values are in place
    try:
        Path(OUTCOME).write_bytes(pickle.dumps(await bridge(run)()))
    except Traced:
        Path(OUTCOME).write_bytes(pickle.dumps(None))
    except SimulationError as error:
        Path(OUTCOME).write_bytes(pickle.dumps(error))
        raise
