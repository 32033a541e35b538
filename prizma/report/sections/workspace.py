"""The cortical workspace network: how it settles, and what each of its mechanisms is worth."""

from __future__ import annotations

from dataclasses import replace

from prizma.golden_model.streams import Stream, interleaved, joined, relabelled
from prizma.golden_model.workspace.metaplasticity import Mechanisms
from prizma.golden_model.workspace.network import Design, WorkspaceNetwork
from prizma.golden_model.workspace.settling import Settling
from prizma.page.document import Block, Heading, Plot, Table
from prizma.page.drawing import drawing
from prizma.report.lab import Cases, Lab, Results
from prizma.report.recipe import Recipe, recipe
from prizma.report.statistics import seed_range, shown
from prizma.report.trials import MEASURES, floating, reordered

TITLE = "Cortical workspace network"

_USUAL = "Exact feedback, softmax gate, no noise"
_VARIANTS = {
    _USUAL: Design(),
    "Winner-take-all gate": Design(entropy=0),
    "Two slices of the input": Design(slices=2),
    "Langevin noise, fixed at T = 1": Design(settling=Settling(temperature=1)),
    "Langevin noise, annealed from T = 1": Design(settling=Settling(temperature=1, annealed=True)),
    "Neuromodulator 3 batches late, with a trace": Design(trace_keep=0.7, reward_delay=3),
    "Fixed random feedback": Design(feedback="fixed"),
    "Feedback learned as the paper prints it": Design(feedback="printed"),
    "Feedback that takes the decoder's update": Design(feedback="mirrored"),
}
_DESCENTS = {
    "No noise": Settling(steps=40),
    "Annealed from T = 1": Settling(steps=40, temperature=1, annealed=True),
    "Fixed at T = 1": Settling(steps=40, temperature=1),
}


def _relabelled(make_stream: Recipe, seed: int) -> Stream:
    return relabelled(make_stream(seed))


def _alignment(network: WorkspaceNetwork, stream: Stream) -> Results:
    return {"alignment": network.feedback_alignment}


def _descents(make_stream: Recipe) -> Results:
    stream = make_stream(0)
    network = WorkspaceNetwork(stream.features, stream.classes).partial_fit(*joined(stream.train))
    rows = joined(stream.test).features[::8]
    return {name: network.descent(rows, settling) for name, settling in _DESCENTS.items()}


def measure(lab: Lab) -> Results:
    three, two = (lab.benchmark(epochs=2, domains=domains) for domains in (3, 2))
    mixed = recipe(reordered, interleaved, lab.benchmark(epochs=3, domains=3))
    trials = {
        "Consolidation: three domains, two modules": ("consolidation", Design(modules=2), three),
        "Load balancing: three domains interleaved": ("load_balancing", Design(awake=3), mixed),
        "Reawakening: a domain returns relabelled": ("reawakening", Design(), recipe(_relabelled, two)),
    }
    cases: Cases = {
        "variants": {
            name: (floating(WorkspaceNetwork, design=design), three) for name, design in lab.sweep([*_VARIANTS.items()])
        },
        "mechanisms": {
            name: {
                state: (floating(WorkspaceNetwork, design=replace(design, mechanisms=Mechanisms(**{key: on}))), stream)
                for state, on in (("on", True), ("off", False))
            }
            for name, (key, design, stream) in lab.sweep([*trials.items()])
        },
    }
    return lab.compare(cases, lab.seeds(3), probe=_alignment) | {"descents": lab.run([recipe(_descents, three)])[0]}


def present(results: Results) -> list[Block]:
    with drawing(7, 3.2) as figure:
        axes = figure.add_subplot(xlabel="Step", ylabel="Free energy of a row (nats)")
        for name, energies in results["descents"].items():
            axes.plot(range(1, len(energies)), energies[1:], label=name)
        axes.grid(axis="y")
        axes.legend()
    variants = [
        [name, *(shown(own[key]) for key in MEASURES), f"{own['experts']['mean']:.1f}", shown(own["alignment"])]
        for name, own in results["variants"].items()
    ]
    mechanisms = [
        [name, *(shown(own[state][measure]) for state in ("on", "off") for measure in MEASURES)]
        for name, own in results["mechanisms"].items()
    ]
    return [
        "The paper's sections 1 to 3 describe a network that settles by descending a free energy, and that its "
        "prototype does not run, so there are no printed figures. Here it learns a shorter form of the benchmark, "
        f"with three domains, over {seed_range(results['variants'][_USUAL]['accuracy'])}.",
        Plot(figure, "Test rows settle in a trained network with exact feedback, from the first step on."),
        Table(
            ["Variant", "Accuracy", "Forgetting", "Modules", "Feedback alignment"],
            variants,
            "Each differs from the first in one way. Alignment is the cosine between the feedback matrix and the "
            "decoder's transpose. With fixed noise an answer comes from one sample of the posterior.",
            stressed=[0],
        ),
        Heading("Metaplasticity"),
        Table(["", "Accuracy, on", "Forgetting, on", "Accuracy, off", "Forgetting, off"], mechanisms),
    ]
