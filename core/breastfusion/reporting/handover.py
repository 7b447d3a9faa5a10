"""The files that hand a result on, and their names."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from breastfusion.analysis.files import pictures_of
from breastfusion.analysis.jobs import Job, analyze_jobs, write_files
from breastfusion.analysis.resuming import PlainResult
from breastfusion.errors import InputError
from breastfusion.imaging.source import Source
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result, Status
from breastfusion.reporting.burned_in import burned_in_warning
from breastfusion.reporting.wording import reference

SUFFIXES = {"report": ".pdf", "seg": ".dcm", "sr": ".dcm", "sc": ".dcm", "source": ".dcm"}


@dataclass(frozen=True, kw_only=True)
class Exports:
    """What to write besides the pictures."""

    report: bool = False
    dicom: bool = False
    # Names the patient in the report, and the files after the image.
    identify: bool = False

    @property
    def wanted(self) -> bool:
        return self.report or self.dicom

    def check(self, out: object) -> None:
        if self.wanted and out is None:
            raise InputError("A report and DICOM results need a folder. Give one with --out.")
        if self.identify and not self.wanted:
            raise InputError("--identify changes only a report and DICOM results. Ask for one.")


@dataclass(frozen=True)
class Handover:
    stem: str
    # By kind, as in SUFFIXES.
    files: dict[str, bytes]
    warnings: tuple[str, ...]

    def write(self, folder: Path) -> dict[str, str]:
        return write_files(self.files, folder, self.stem, SUFFIXES) if self.files else {}


def file_stem(result: Result) -> str:
    """Not the image's own name, which often holds the patient's."""
    return f"breastfusion-{reference(result)}{'-forced' if result.forced else ''}"


def dicom_files(
    result: Result, *, source: Source | None, calls: Sequence[ReaderCall] = ()
) -> dict[str, bytes]:
    # Imported here because highdicom takes a second to load.
    from breastfusion.reporting.dicom.objects import dicom_objects, encoded

    made = dicom_objects(result, source=source, calls=calls)
    return {kind: encoded(dataset) for kind, dataset in made.items()}


def dicom_zip(result: Result, *, source: Source | None, calls: Sequence[ReaderCall] = ()) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for kind, content in dicom_files(result, source=source, calls=calls).items():
            archive.writestr(f"{file_stem(result)}.{kind}{SUFFIXES[kind]}", content)
    return buffer.getvalue()


def handover_of(result: Result, image: Path, exports: Exports) -> Handover:
    from breastfusion.reporting.pdf.report import report_pdf

    if result.scan is None:
        return Handover("", {}, ())
    stem, files = file_stem(result), {}
    try:
        warning = burned_in_warning(result, image)
        if exports.report:
            files["report"] = report_pdf(result, source=image, identify=exports.identify)
        if exports.dicom and result.status is not Status.REFUSED:
            files |= dicom_files(result, source=image)
    except InputError as error:
        warning = f"Not all files were written, since the image has to be read again. {error}"
    if exports.identify:
        stem = image.stem + "-forced" * result.forced
    return Handover(stem, files, (warning,) if warning else ())


def handovers_of(jobs: Sequence[Job], *, exports: Exports) -> list[tuple[PlainResult, Handover]]:
    """Never cached, since the files hold the image and may name the patient."""
    return [
        (
            PlainResult(result.to_dict(), pictures_of(result)),
            handover_of(result, job.case.image, exports),
        )
        for job, result in zip(jobs, analyze_jobs(jobs), strict=True)
    ]
