"""Run the paper's experiments and compare Prizma with its peers, into one HTML page with its JSON."""

from __future__ import annotations

import argparse
from pathlib import Path

from prizma.commands.common import COMPILING, Report, aligned, chosen_config, names_a_preset, progress, within
from prizma.errors import ConfigError, unknown

_MOST_USUAL_WORKERS = 8  # each takes several hundred megabytes


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each stream gets the preset that is meant for it, unless --preset or --config names one learner for all."
    )
    add = parser.add_argument
    add("--out", type=Path, default=Path("build/report"), metavar="DIR", help="(default: %(default)s)")
    add("--quick", action="store_true", help="few epochs and seeds and no tuning, in under a minute")
    add("--data", type=Path, metavar="DIR", help="add the .npz files and the MNIST-style IDX files in this folder")
    add("--openml", action="store_true", help="add MNIST and Fashion-MNIST, downloaded from OpenML")
    add("--only", nargs="+", metavar="SECTION", help="run just these, such as peers or detection")
    add("--jobs", type=within(int, 1, 256), help=f"processes (default: one a core, up to {_MOST_USUAL_WORKERS})")


def run(arguments: argparse.Namespace) -> Report:
    from joblib import cpu_count

    from prizma.report import build, datasets
    from prizma.report.lab import Lab
    from prizma.report.trials import Core

    for name in arguments.only or ():
        if name not in build.SECTIONS:
            raise ConfigError(unknown("section", name, build.SECTIONS))
    names = [name for name in build.SECTIONS if name in (arguments.only or build.SECTIONS)]
    if (arguments.data or arguments.openml) and not {"peers", "detection"} & {*names}:
        raise ConfigError("--data and --openml are for the sections peers and detection, which --only leaves out")
    config, chosen = chosen_config(arguments), None
    if arguments.config or names_a_preset(arguments):
        chosen = Core(config if arguments.config else arguments.preset.lower())
    with progress() as show:
        show("Reading")
        data = datasets.from_folder(arguments.data) if arguments.data else []
        build.prepare(arguments.out, names)
        data += datasets.from_openml() if arguments.openml else []
        # A quick run is over before more processes would have paid for their start.
        workers = arguments.jobs or (1 if arguments.quick else min(cpu_count(), _MOST_USUAL_WORKERS))
        show(COMPILING)
        results = build.measure(Lab(arguments.quick, chosen, data, workers), names, show)
        show("Drawing")
        paths = build.write(results, arguments.out.resolve())
    return Report(paths, aligned(("Page", paths["html"]), ("Results", paths["results"])))
