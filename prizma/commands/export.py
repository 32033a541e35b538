"""Write the core as portable Verilog, with a C driver, a register reference, a FuseSoC core and an example."""

from __future__ import annotations

import argparse
from pathlib import Path

from prizma.commands.common import Report, add_design_options, aligned, chosen_design, progress, save_config
from prizma.spec.config import CONFIG_FILE
from prizma.system import kinds
from prizma.system.outputs import check_folder, write


def configure(parser: argparse.ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", default=Path("build/export"), help="(default: %(default)s)")
    parser.add_argument(
        "--top", default="prizma", help="names the module, the files and the C API (default: %(default)s)"
    )
    parser.add_argument(
        "--bus", choices=("axi-lite", "wishbone"), default="axi-lite", type=str.lower, help="for registers and state"
    )


def run(arguments: argparse.Namespace) -> Report:
    from prizma.export.bundle import bundle
    from prizma.export.names import check_top_name

    (config, checkpoint), folder = chosen_design(arguments), arguments.out
    check_top_name(arguments.top)
    outputs = {arguments.top + suffix: kind for suffix, kind in {"_built.toml": CONFIG_FILE, **kinds.EXPORTED}.items()}
    check_folder(folder, outputs)
    with progress() as show:
        show("Writing Verilog")
        files = bundle(config, arguments.top, arguments.bus, checkpoint)
    folder.mkdir(parents=True, exist_ok=True)
    paths = {"config": folder / f"{arguments.top}_built.toml"} | {
        role: folder / file.name for role, file in files.items()
    }
    save_config(config, paths["config"], arguments)
    for role, file in files.items():
        write(paths[role], outputs[file.name], file.text.encode())
    figures = {"top": arguments.top, "bus": arguments.bus} | {role: str(path.resolve()) for role, path in paths.items()}
    return Report(figures, aligned(*((role.replace("_", " ").capitalize(), str(path)) for role, path in paths.items())))
