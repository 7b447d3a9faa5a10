"""The `breastfusion` command. Each subcommand imports what it needs only when it runs."""

import argparse
import errno
import io
import logging
import os
import sys
from collections.abc import Sequence

from breastfusion.cli import (
    analyze,
    benchmark,
    dashboard,
    download,
    radiomics,
    recalibrate,
    report,
    train,
    validate,
    worklist,
)
from breastfusion.errors import BreastFusionError, failed_import
from breastfusion.locations import cache_root

_COMMANDS = {
    "analyze": (analyze, "analyse images"),
    "report": (report, "write one report on one patient's images"),
    "radiomics": (radiomics, "measure the radiomics of a region, or of a cohort"),
    "validate": (validate, "test and compare models on your labelled images"),
    "recalibrate": (recalibrate, "fit a model's probabilities and thresholds to your site"),
    "train": (train, "train a model"),
    "worklist": (worklist, "list the stored cases, keeping blind cases hidden"),
    "download": (download, "download all that a demo needs, for use with no network"),
    "benchmark": (benchmark, "print a model's figures, from its stored predictions"),
}


class _AboveProgress(logging.Handler):
    """To standard error, on a line of its own even while a progress bar is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        # A file's name may hold letters that the stream's encoding lacks.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="breastfusion",
        description="Review breast images. With no command, opens the dashboard on localhost. "
        "Research software, not a medical device.",
    )
    dashboard.add_arguments(parser)
    parser.set_defaults(run=dashboard.run)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    # It names the device when the first network is built, so a command that runs none says nothing.
    device = logging.getLogger("breastfusion.networks.runtime")
    device.setLevel(logging.INFO)
    device.handlers, device.propagate = [_AboveProgress()], False
    try:
        from breastfusion.features.cache import remove_retired_entries

        remove_retired_entries(cache_root())
        return arguments.run(arguments)
    except BreastFusionError as error:
        print(error.in_full, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if not (failure := failed_import(error) or _full_disk(error)):
            raise
        print(failure, file=sys.stderr)
        return 1


def _full_disk(error: Exception) -> str | None:
    # By its words, since the libraries that save weights raise errors of their own.
    full = os.strerror(errno.ENOSPC) in str(error)
    return "The disk is full. Make room, and run the command again." if full else None
