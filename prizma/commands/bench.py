"""Time fit and predict through Python, the command line and the RTL, beside other learners."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from prizma.commands.common import Report, add_detector_options, chosen_config, progress, shaped_config, within
from prizma.commands.front_ends import add_front_end_options
from prizma.errors import ConfigError
from prizma.system.tools import require_posix

if TYPE_CHECKING:
    from prizma.bench.grid import Timing
    from prizma.spec.config import Config

_INTERFACES = "cosim", "python", "cli", "rtl"  # the one that needs an extra comes first, to fail early
_WIDTHS = 8, 32, 128, 784
_SIZES = 1, 100, 10_000, 100_000, 1_000_000, 10_000_000
_PEERS = {"mlp": "MLP", "lda": "LDA", "mahalanobis": "Mahalanobis"}  # where a heading differs from the name


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--through", nargs="+", choices=_INTERFACES, help="(default: all that apply)")
    add("--features", nargs="+", type=int, help="widths (default: 8 32 128 784, and the preset's own for the RTL)")
    add("--rows", nargs="+", type=within(int, 1, 10**9), default=_SIZES, help="(default: from 1 to 10 million)")
    add("--seconds", type=within(float, 0, 1e6), default=15, help="skip what would take longer (default: 15)")
    add_detector_options(parser)
    add_front_end_options(parser)


def _configs(arguments: argparse.Namespace) -> tuple[list[Config], list[Config]]:
    """The one that the options describe, and one for each width."""
    if arguments.features and arguments.config:
        raise ConfigError("--features sizes a preset: for a config file, set it in the file")
    own = [shaped_config(argparse.Namespace(**vars(arguments) | {"features": None, "classes": None}))]
    if arguments.features and own[0].front_end:
        raise ConfigError("a front end decides the number of features: leave out --features")
    if arguments.config or own[0].front_end:
        return own, own
    return own, [chosen_config(arguments, features=each) for each in arguments.features or _WIDTHS]


def run(arguments: argparse.Namespace) -> Report:
    require_posix("prizma bench")  # It measures with the `resource` module.
    from threadpoolctl import threadpool_limits

    from prizma.bench.contenders import peers_of
    from prizma.bench.cosimulation import cycles_per_second
    from prizma.bench.grid import timings
    from prizma.bench.workload import Workload

    own, sized = _configs(arguments)
    possible = [each for each in _INTERFACES if each != "cosim" or not own[0].front_end]
    if not {*(interfaces := arguments.through or possible)} <= {*possible}:
        raise ConfigError("co-simulation is timed on rows of features: leave out cosim, or the front end")
    found: list[Timing] = []
    simulated: list[dict[str, Any]] = []
    with progress() as show, threadpool_limits(1):
        for interface in dict.fromkeys(interfaces):
            # Each width is another Verilator build, so those are made only on request.
            for config in sized if arguments.features or interface in ("python", "cli") else own:
                if interface == "cosim":
                    show(f"Timing co-simulation, at {config.features} features")
                    simulated.append({"features": config.features, **cycles_per_second(config)})
                else:
                    found += timings(Workload.of(config), interface, set(arguments.rows), arguments.seconds, show)
    lines = _table(found, peers_of(own[0])) + [
        f"Co-simulation at {each['features']} features: {each['prizma']:,.0f} cycles a second, "
        f"{each['prizma'] / each['stock']:.1f} times a stock cocotb bench's {each['stock']:,.0f}"
        for each in simulated
    ]
    figures = {"timings": [each._asdict() for each in found], "cosimulation_cycles_per_second": simulated}
    return Report(figures, "\n".join(lines))


def _table(found: list[Timing], peers: tuple[str, ...]) -> list[str]:
    """A line for each of Prizma's timings, with how many times as fast it is as each peer on the same job."""
    seconds = {(each.learner, each.interface, each.operation, each.features, each.rows): each.seconds for each in found}
    headings = "".join(f"{'x ' + _PEERS.get(peer, peer):>14}" for peer in peers)
    lines = [f"{'through':8}{'':8}{'features':>9}{'rows':>12}{'seconds':>11}{'rows/s':>12}{'MB':>6}{headings}"]
    for interface, learner, operation, features, rows, spent, megabytes in found:
        if learner == "prizma":
            others = (seconds.get((peer, interface, operation, features, rows)) for peer in peers)
            ratios = "".join(f"{peer / spent:14.3f}" if peer else f"{'-':>14}" for peer in others)
            lines.append(
                f"{interface:8}{operation:8}{features:9}{rows:12,}"
                f"{spent:11.3g}{rows / spent:12,.0f}{megabytes:6.0f}{ratios}"
            )
    return lines if found else []
