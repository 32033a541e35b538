"""Time fit and predict through Python, the command line and the RTL, beside other learners."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from prizma.commands.common import Report, chosen_config, progress, within
from prizma.errors import ConfigError
from prizma.system.tools import require_posix

if TYPE_CHECKING:
    from prizma.bench.grid import Timing

_INTERFACES = "cosim", "python", "cli", "rtl"  # the one that needs an extra comes first, to fail early
_WIDTHS = 8, 32, 128, 784
_SIZES = 1, 100, 10_000, 100_000, 1_000_000, 10_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--through", nargs="+", choices=_INTERFACES, default=_INTERFACES, help="(default: all)")
    add("--features", nargs="+", type=int, help="widths (default: 8 32 128 784, and the preset's own for the RTL)")
    add("--rows", nargs="+", type=within(int, 1, 10**9), default=_SIZES, help="(default: from 1 to 10 million)")
    add("--seconds", type=within(float, 0, 1e6), default=15, help="skip what would take longer (default: 15)")


def run(arguments: argparse.Namespace) -> Report:
    require_posix("prizma bench")  # It measures with the `resource` module.
    from threadpoolctl import threadpool_limits

    from prizma.bench.cosimulation import cycles_per_second
    from prizma.bench.grid import timings
    from prizma.bench.workload import Workload

    if arguments.features and arguments.config:
        raise ConfigError("--features sizes a preset: for a config file, set it in the file")
    own = [chosen_config(arguments)]
    sized = (
        own if arguments.config else [chosen_config(arguments, features=each) for each in arguments.features or _WIDTHS]
    )
    found: list[Timing] = []
    simulated: list[dict[str, Any]] = []
    with progress() as show, threadpool_limits(1):
        for interface in dict.fromkeys(arguments.through):
            # Each width is another Verilator build, so those are made only on request.
            for config in sized if arguments.features or interface in ("python", "cli") else own:
                if interface == "cosim":
                    show(f"Timing co-simulation, at {config.features} features")
                    simulated.append({"features": config.features, **cycles_per_second(config)})
                else:
                    found += timings(Workload.of(config), interface, set(arguments.rows), arguments.seconds, show)
    lines = _table(found) + [
        f"Co-simulation at {each['features']} features: {each['prizma']:,.0f} cycles a second, "
        f"{each['prizma'] / each['stock']:.1f} times a stock cocotb bench's {each['stock']:,.0f}"
        for each in simulated
    ]
    figures = {"timings": [each._asdict() for each in found], "cosimulation_cycles_per_second": simulated}
    return Report(figures, "\n".join(lines))


def _table(found: list[Timing]) -> list[str]:
    """A line for each of Prizma's timings, with how many times as fast it is as each peer on the same job."""
    seconds = {(each.learner, each.interface, each.operation, each.features, each.rows): each.seconds for each in found}
    lines = [
        f"{'through':8}{'':8}{'features':>9}{'rows':>12}{'seconds':>11}{'rows/s':>12}{'MB':>6}{'x MLP':>8}{'x LDA':>8}"
    ]
    for interface, learner, operation, features, rows, spent, megabytes in found:
        if learner == "prizma":
            peers = (seconds.get((peer, interface, operation, features, rows)) for peer in ("mlp", "lda"))
            ratios = "".join(f"{peer / spent:8.2f}" if peer else f"{'-':>8}" for peer in peers)
            lines.append(
                f"{interface:8}{operation:8}{features:9}{rows:12,}"
                f"{spent:11.3g}{rows / spent:12,.0f}{megabytes:6.0f}{ratios}"
            )
    return lines if found else []
