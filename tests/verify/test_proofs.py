# amaranth: UnusedElaboratable=no
"""Proofs by SymbiYosys about the product's own components. `proofs/` states them.

Each must hold, and must have a trace that reaches all its covers. Each mutant must break the claim named beside it.
"""

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pytest
from support import NARROW
from verify.proofs import axi, centres, gate, lattice, saturation, updates
from verify.proofs.harness import ALL_COVERED, Harness
from verify.proofs.symbiyosys import PDR, RETIMED_PDR, induction, prove, search

from prizma import Config
from prizma.rtl.gate import Gate
from prizma.rtl.head.layers import HeadLayer
from prizma.rtl.interface.axi_lite import AxiLite
from prizma.rtl.interface.framer import Framer
from prizma.rtl.lib import arithmetic
from prizma.rtl.lib.queues import Queue
from prizma.rtl.lib.synapses import Synapses
from prizma.rtl.phase_detector import PhaseDetector
from prizma.rtl.recogniser.centre_search import CentreSearch, _least
from prizma.rtl.recogniser.centres import Centres, _one_more
from prizma.rtl.recogniser.centring import Centring
from prizma.rtl.recogniser.error_neurons import ErrorNeurons
from prizma.rtl.recogniser.lattice import LatticeStage
from prizma.rtl.recogniser.prediction import Prediction
from prizma.rtl.recogniser.variance import Variance
from prizma.rtl.sequencer import Sequencer

# Few features and experts, at the presets' word lengths.
_SMALL = {"latents": 1, "stage_latents": 1, "classes": 2}
PAPER = Config.preset("paper", features=4, lanes=4, hidden=2, head_lanes=1, experts=3, **_SMALL)
SENSOR = Config.preset("sensor", features=1, lanes=1, experts=4, probation_rows=64, **_SMALL)
LEAST = Config(features=1, experts=2, scaling="linear", update_delay=1, **_SMALL)
CHUNKED = LEAST.replace(features=3, classes=3, experts=3)
HEADED = LEAST.replace(granularity="domain", hidden=1, experts=3, probation_rows=64, load_balancing=True)
LATTICE = Config.preset("sensor", features=2, classes=2, centres=2, lanes=2)
# Short words, for claims about which words are read and written. Its third lap has a tile left of the diagonal.
FOLDED = Config.preset("sensor", features=3, classes=2, centres=4, lanes=2, physical_stages=1).replace(**NARROW)
TWO_WAYS = FOLDED.replace(physical_stages=2)
_COVER_DEPTH = 200


class Proof(NamedTuple):
    describe: Callable
    engine: str = PDR
    depth: int | None = None  # in cycles, for a bounded one


PROOFS = {
    "operators": Proof(saturation.operators, induction(5)),
    "inputs": Proof(partial(saturation.inputs, config=SENSOR)),
    **{
        f"{region} weights": Proof(partial(saturation.weights, config=PAPER, region=region))
        for region in ("encoder", "decoder", "hidden", "output")
    },
    "latents and errors": Proof(partial(saturation.latents_and_errors, config=PAPER), induction(3)),
    "powers": Proof(partial(saturation.powers, config=PAPER)),
    "means": Proof(partial(saturation.means, config=SENSOR), RETIMED_PDR),
    "lattice weights": Proof(partial(saturation.weights, config=LATTICE, region="lattice")),
    "lattice errors": Proof(partial(saturation.lattice_errors, config=LATTICE), induction(3)),
    "lattice powers": Proof(
        partial(saturation.lattice_powers, config=LATTICE.replace(**NARROW, memory_shift=4)), induction(11)
    ),
    "centres": Proof(partial(centres.moves, config=LATTICE.replace(lanes=1)), RETIMED_PDR),
    "records": Proof(partial(saturation.records, config=PAPER), induction(5)),
    "head ages": Proof(partial(saturation.head_ages, config=PAPER)),
    "gate by class": Proof(partial(gate.least_bid, config=SENSOR), induction(10)),
    "gate by domain": Proof(partial(gate.least_bid, config=HEADED), induction(10)),
    "decisions by class": Proof(partial(updates.decisions, config=SENSOR, frozen=3)),
    "decisions by domain": Proof(partial(updates.decisions, config=HEADED, frozen=0)),
    "tokens": Proof(partial(updates.tokens, config=CHUNKED)),
    "tokens with no delay": Proof(partial(updates.tokens, config=CHUNKED.replace(update_delay=0))),
    "writes of means": Proof(partial(updates.writes, config=CHUNKED, kind=Centring)),
    "writes of a stage": Proof(partial(updates.writes, config=CHUNKED, kind=ErrorNeurons)),
    "writes of a lattice": Proof(partial(lattice.writes, config=FOLDED), depth=54),
    "writes of centres": Proof(partial(centres.writes, config=TWO_WAYS.replace(experts=4))),
    "search of centres": Proof(partial(centres.search, config=TWO_WAYS), depth=48),
    "updates in a whole core": Proof(
        partial(updates.whole_core, config=HEADED.replace(features=2, latents=2, update_delay=2), frozen=1), depth=500
    ),
    "streams": Proof(partial(axi.streams, config=LEAST)),
    "results": Proof(partial(axi.core_results, config=LEAST)),
    "results of a whole core": Proof(partial(axi.whole_core_results, config=HEADED), depth=100),
    "registers": Proof(partial(axi.registers, config=LEAST)),
}

# A function of the RTL, a piece of its source, what replaces that, and the claims of which one must then break.
MUTANTS = [
    ("operators", arithmetic.saturate, "overflows(value, bits)", "0", "saturate"),
    ("decoder weights", Synapses._write, "overflowed | ~learned", "~learned", "weight"),
    ("lattice weights", Synapses._write, "limit_of(value, self._bits)", "value", "weight"),
    ("lattice errors", Prediction.subtract, "saturate(value, rule.error_bits)", "value", "error"),
    ("lattice powers", Variance._new_power, "overflowed.replicate(rule.power_bits)", "0", "power"),
    ("centres", Centres._plan, "SHIFT + 1 - bit_length", "SHIFT + 2 - bit_length", "centre"),
    ("writes of a lattice", LatticeStage.elaborate, ", late_sweep.index >= chunk)", ")", "spares"),
    ("writes of a lattice", LatticeStage._pick, "enable=here | first", "enable=here", "spares|leaves_zero"),
    ("writes of centres", _one_more, "at_least(count, most)", "0", "wins|strikes"),
    ("writes of centres", Centres._plan, "Mux(starts, weakest.place,", "Mux(starts, rival.nearest.place,", "centre"),
    ("search of centres", _least, "right.key < left.key", "right.key <= left.key", "nearest|weakest"),
    ("search of centres", CentreSearch._entries, "tally.wins.any()", "1", "nearest"),
    ("gate by class", Gate._answer, "behind[-1]", "(behind <= 0)", r"answer_\d_beats"),
    ("gate by class", Gate._track_margin, "far | left[MARGIN.bits]", "far", "margin"),
    ("gate by class", Gate._compete, "rank < least", "rank <= least", r"contest_\d_beats"),
    (
        "decisions by domain",
        PhaseDetector._decide,
        "may_learn & (role != Role.FROZEN)",
        "may_learn",
        "frozen|never_goes_to_the_frozen",
    ),
    ("tokens", Sequencer._issue, "expert, due.expert)", "expert, expert)", "names_that|keeps_the_protocol"),
    ("writes of a stage", Synapses.elaborate, "self.base, _WRITE_TIME", "self.base + 1, _WRITE_TIME", "..coder"),
    (
        "updates in a whole core",
        HeadLayer.elaborate,
        "command.head_expert",
        "job.result.expert",
        "frozen|hidden|output",
    ),
    ("streams", Framer._answer, "self.answers.ready | self.flushing", "1", r"m_axis_t\w+_holds"),
    ("results", Queue.__call__, "Mux(popped, after_taken, taken)", "after_taken", "result_holds"),
    ("registers", AxiLite.elaborate, "reads.ready.eq(pins.rready)", "reads.ready.eq(1)", "s_axi_rvalid_holds"),
]


def _marks(name):
    return [] if name == "decoder weights" else [pytest.mark.verify]


@pytest.fixture(params=[pytest.param(name, marks=_marks(name)) for name in PROOFS])
def proof(request):
    return PROOFS[request.param]


def test_it_holds(proof, tmp_path):
    harness = Harness(proof.describe)
    broken = search(harness, tmp_path, proof.depth) if proof.depth else prove(harness, tmp_path, proof.engine)
    assert broken is None, f"the counterexample is in {tmp_path / 'job/engine_0'}"


def test_its_covers_are_reached(proof, tmp_path):
    assert search(Harness(proof.describe, covering=True), tmp_path, proof.depth or _COVER_DEPTH) == ALL_COVERED


@pytest.mark.parametrize(
    ("name", "function", "right", "wrong", "claims"),
    [pytest.param(*each, marks=_marks(each[0]), id=each[1].__qualname__) for each in MUTANTS],
)
def test_a_mutant_is_refuted(name, function, right, wrong, claims, tmp_path, monkeypatch):
    source, defined, proof = textwrap.dedent(inspect.getsource(function)), {}, PROOFS[name]
    assert source.count(right) == 1, "the RTL has changed, and this mutant must follow it"
    exec(source.replace(right, wrong), function.__globals__, defined)
    monkeypatch.setattr(function, "__code__", defined[function.__name__].__code__)
    assert re.match(claims, search(Harness(proof.describe), tmp_path, proof.depth or _COVER_DEPTH) or "")
