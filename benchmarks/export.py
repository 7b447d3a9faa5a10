"""Exporting 5,000 cases with all their radiomics, against the usual writers in the same run.

uv run python benchmarks/export.py

The usual way reads each case's values once for the heading and once for its row, and hands them to
Python's `csv` or to openpyxl. It is timed on 250 cases. Times are the processor's, each in a
process of its own. The exit status is 1 if a target is missed.
"""

import csv
import math
import multiprocessing
import resource
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
import openpyxl

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.features.radiomics.engine import extract
from breastfusion.worklist.export import export_table
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.sheets import to_csv, to_excel, write_csv, write_excel
from breastfusion.worklist.store import Store

FEW, MANY = 250, 5_000
FASTER, MORE_MEMORY = 5, 1.1


def fill(folder: Path, count: int) -> None:
    """Rows alone, each with its own variation of a phantom's values. A third are read."""
    values, random = extract(*PHANTOMS[0].draw()), np.random.default_rng(0)
    usual, now = np.array(list(values.values())), "2000-01-01T00:00:00+00:00"
    with Store(folder).database.writing() as connection:
        for n in range(1, count + 1):
            varied = usual * random.lognormal(size=len(usual))
            own = dict(zip(values, varied.tolist(), strict=True))
            row = {"n": n, "now": now, "p": random.random()}
            connection.execute(
                "INSERT INTO cases (folder, fingerprint, name, blind, added_at, settings, masks,"
                " status, answer, probability, patient_record, first_file, latest_file) VALUES"
                " (:n, :n, :n || '.dcm', 0, :now, '{}', 0, 'ok', 'higher', :p, :n, 'a', 'a')",
                row,
            )
            content = zlib.compress(msgspec.msgpack.encode(own), 1)
            connection.execute("INSERT INTO radiomics VALUES (?, 0, ?)", (n, content))
            if n % 3 == 0:
                call = "INSERT INTO calls VALUES (NULL, :n, 'A', 'a', 'BI-RADS 2', '', :now, 0)"
                connection.execute(call, row)


def usual_rows(listing: Listing) -> Iterator[list]:
    def values(number: int) -> dict[str, float]:
        return {k: v for k, v in listing.store.radiomics(number).items() if math.isfinite(v)}

    entries = listing.entries(Filters())
    names = list({name: None for entry in entries for name in values(entry.number)})
    yield ["case", "probability", *names]
    for entry in entries:
        yield [entry.number, entry.probability, *map(values(entry.number).get, names)]


def usual_csv(listing: Listing) -> None:
    with tempfile.TemporaryFile("w", newline="") as file:
        csv.writer(file).writerows(usual_rows(listing))


def usual_excel(listing: Listing) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in usual_rows(listing):
        sheet.append(row)
    with tempfile.TemporaryFile() as file:
        book.save(file)


def as_file(listing: Listing, write: Callable) -> int:
    """As `breastfusion worklist --out` does it."""
    with tempfile.TemporaryFile() as file:
        write(export_table(listing, Filters()), file)
        return file.tell()


def as_download(listing: Listing, convert: Callable) -> int:
    """As the Worklist page does it."""
    return len(convert(export_table(listing, Filters())))


def measured(work: Callable, folder: Path, *arguments: object) -> tuple[float, float, float]:
    """Seconds, the process's peak megabytes, and the file's."""
    listing, start = Listing(Store(folder), None), time.process_time()
    size = work(listing, *arguments) or 0
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / 1e3, size / 1e6


def apart(work: Callable, *arguments: object) -> tuple:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(work, *arguments).result()


def main(few: Path, many: Path) -> int:
    apart(fill, few, FEW)
    apart(fill, many, MANY)
    missed = False
    kinds = {"CSV": (usual_csv, write_csv, to_csv), "Excel": (usual_excel, write_excel, to_excel)}
    for kind, (usual, write, convert) in kinds.items():
        against, _, _ = apart(measured, usual, few)
        _, least, _ = apart(measured, as_file, few, write)
        seconds, peak, size = apart(measured, as_file, many, write)
        _, held, _ = apart(measured, as_download, many, convert)
        faster = against / FEW / (seconds / MANY)
        missed |= faster < FASTER or peak / least > MORE_MEMORY
        print(
            f"{kind}: {MANY:,} cases in {seconds:.1f} s, against {against:.1f} s for {FEW}: "
            f"{faster:.1f}× faster. {peak:.0f} MB, against {least:.0f} MB for {FEW}: "
            f"{peak / least:.2f}×. As a download of {size:.0f} MB, {held:.0f} MB."
        )
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch, "few"), Path(scratch, "many")))
