"""The `psyfold` command. Each subcommand imports only what it needs, to start quickly."""

import atexit
import gc
import os
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from psyfold import __version__
from psyfold.bands import DEFAULT_BANDS
from psyfold.errors import InputError, exit_with_message

CORES = os.cpu_count() or 1


def _run(args: Namespace) -> str:
    from psyfold.commands.run import launch

    launch(args.study, args.options)


def _check(args: Namespace) -> str:
    from psyfold.commands.check import check

    return check(args.study)


def _init(args: Namespace) -> str:
    from psyfold.commands.init import write_study

    return write_study(args.data_dir, args.out)


def _simulate(args: Namespace) -> str:
    from pydantic import ValidationError

    from psyfold.simulate.study import simulate
    from psyfold.study.schema import Simulation

    try:
        settings = Simulation(**{key: getattr(args, key) for key in Simulation.model_fields})
    except ValidationError as invalid:
        problems = (f"--{e['loc'][0]}: {e['msg']}.".replace("_", "-") for e in invalid.errors())
        raise InputError(*problems) from None
    simulate(**dict(settings), workers=min(CORES, 8))
    return (
        f"Simulated {settings.subjects} subjects. Next: psyfold run {args.folder / 'config.yaml'}"
    )


def _falff(args: Namespace) -> str:
    from psyfold.commands.falff_maps import falff_command

    return "\n".join(map(str, falff_command(args.bold, args.out, args.mask, args.tr, args.bands)))


def _predict(args: Namespace) -> str:
    # Subjects have a thread each, and BLAS's own would only spin. It reads this when it loads.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from psyfold.commands.predict import predict

    return predict(args.model, args.study, args.out, min(CORES, 4), args.harmonise, args.anchor)


def _export(args: Namespace) -> str:
    from psyfold.commands.export import export

    return export(args.model, args.out)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="psyfold", description="Tell patients from controls with brain MRI."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: object, purpose: str) -> ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(action=action)
        return subparser

    add = command("init", _init, "look at a data folder and write a study file").add_argument
    add("data_dir", type=Path)
    add("--out", type=Path, default=Path("study.yaml"), help="default: study.yaml")

    add = command("check", _check, "list a study's problems, cohort and run time").add_argument
    add("study", type=Path)

    add = command("run", _run, "run a study, from its files to a report").add_argument
    add("study", type=Path)
    add("options", nargs=REMAINDER, help="passed on to Snakemake, such as --cores 4 or --dry-run")

    add = command("predict", _predict, "score new subjects with a saved model").add_argument
    add("model", type=Path, help="results/<analysis>/models/<method>.npz")
    add("study", type=Path, help="the new subjects, who need no label")
    add("--out", type=Path, help="default: a folder under <results>/predict")
    purpose = "move each new site's features to the training cohort's means and variances"
    add("--harmonise", "--harmonize", action="store_true", help=purpose)
    purpose = "harmonise, and place each site's scores by N of its controls (default: 20)"
    add("--anchor", metavar="N", type=int, nargs="?", const=20, default=0, help=purpose)

    add = command("export", _export, "copy a model, with nothing about any one person").add_argument
    add("model", type=Path, help="results/<analysis>/models/<method>.npz")
    add("--out", type=Path, required=True, metavar="FILE", help="such as model.npz")

    add = command("simulate", _simulate, "write a simulated cohort and its config").add_argument
    add("folder", type=Path)
    add("--subjects", metavar="N", help="default: 46")
    add("--seed", metavar="S", help="default: 0")
    add("--effect", metavar="D", help="size of the planted effects; 0 for none; default: 1.5")
    add("--format", help="fmriprep (default), raw, timeseries or maps")
    add("--voxel-size", metavar="MM", help="default: 3")
    add("--volumes", metavar="T", help="default: 150")

    add = command("falff", _falff, "four-band fALFF maps of one preprocessed run").add_argument
    add("bold", type=Path)
    add("--out", type=Path, required=True, metavar="DIR")
    add("--mask", type=Path)
    add("--tr", type=float, metavar="SECONDS", help="default: from the sidecar or header")
    add("--bands", nargs="+", choices=DEFAULT_BANDS, default=DEFAULT_BANDS, help="default: all")
    return parser


def main() -> None:
    args = _parser().parse_args()
    gc.set_threshold(100_000)  # searching the libraries' objects for garbage slows every start
    atexit.register(gc.freeze)  # and nothing is gained by collecting it at exit
    with exit_with_message():
        print(args.action(args))
