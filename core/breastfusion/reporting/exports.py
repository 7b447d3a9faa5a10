"""Reports, DICOM files and outlines, their names, and writing them to a folder."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from breastfusion.analysis.jobs import Job, PlainResult, analyze_jobs, pictures_of
from breastfusion.errors import InputError
from breastfusion.imaging.formats import stem_of
from breastfusion.imaging.source import Source
from breastfusion.locations import write_whole
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result, Status
from breastfusion.reporting.burned_in import has_burned_in_text
from breastfusion.reporting.outlines import outline_writers
from breastfusion.reporting.versions import Version

if TYPE_CHECKING:
    from breastfusion.reporting.patient import PatientSummary

# By kind of file. Any other is a PNG.
_SUFFIXES = {"report": ".pdf"} | dict.fromkeys(("seg", "sr", "sc", "source", "pdf"), ".dcm")
_SUFFIXES |= {"slicer": ".seg.nrrd", "qupath": ".geojson"}


@dataclass(frozen=True, kw_only=True)
class Exports:
    """What to write besides the pictures."""

    report: bool = False
    dicom: bool = False
    # For 3D Slicer and QuPath.
    outlines: bool = False
    # Names the patient in the report, and the files after the image.
    identify: bool = False

    @property
    def wanted(self) -> bool:
        return self.report or self.dicom or self.outlines

    def check(self, out: object) -> None:
        if self.wanted and out is None:
            raise InputError("A report, DICOM results and outlines need a folder. Give --out.")
        if self.identify and not self.wanted:
            raise InputError(
                "--identify changes only a report, DICOM results and outlines. Ask for one."
            )


def file_stem(result: Result) -> str:
    """Not the image's own name, which often holds the patient's."""
    return f"breastfusion-{result.reference}{'-forced' if result.forced else ''}"


def dicom_files(
    result: Result,
    *,
    source: Source | None,
    calls: Sequence[ReaderCall] = (),
    version: Version | None = None,
) -> dict[str, bytes]:
    # Imported here because highdicom takes a second to load.
    from breastfusion.reporting.dicom.objects import dicom_objects, encoded

    made = dicom_objects(result, source=source, calls=calls, version=version)
    return {kind: encoded(dataset) for kind, dataset in made.items()}


def dicom_zip(
    result: Result,
    *,
    source: Source | None,
    calls: Sequence[ReaderCall] = (),
    version: Version | None = None,
) -> bytes:
    return zipped(
        file_stem(result), dicom_files(result, source=source, calls=calls, version=version)
    )


def patient_stem(summary: "PatientSummary") -> str:
    return f"breastfusion-{summary.reference}{'-forced' * summary.forced}"


def patient_files(
    summary: "PatientSummary",
    *,
    report: bool = True,
    dicom: bool = False,
    identify: bool = False,
    version: Version | None = None,
) -> dict[str, bytes]:
    if not dicom:
        from breastfusion.reporting.pdf.patient import patient_pdf

        return (
            {"report": patient_pdf(summary, identify=identify, version=version)} if report else {}
        )
    from breastfusion.reporting.dicom.objects import encoded
    from breastfusion.reporting.dicom.patient import patient_objects

    made = patient_objects(summary, identify=identify, version=version)
    # One of the objects holds the PDF, which is slow to set.
    files = {"report": made["pdf"].EncapsulatedDocument} if report else {}
    return files | {kind: encoded(dataset) for kind, dataset in made.items()}


def zipped(stem: str, files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for kind, content in files.items():
            archive.writestr(file_name(stem, kind), content)
    return buffer.getvalue()


def file_name(stem: str, kind: str) -> str:
    return f"{stem}.{kind}{_SUFFIXES.get(kind.partition('-')[0], '.png')}"


def exported(result: Result, image: Path, exports: Exports) -> tuple[Result, dict[str, bytes], str]:
    """The result with what exporting has to warn of, the files by kind, and their stem."""
    if result.scan is None or not exports.wanted:
        return result, {}, ""
    cautions, files = result.cautions, {}
    try:
        if exports.outlines and result.segmentation is not None:
            files = {kind: write(result) for kind, (_, write) in outline_writers(result).items()}
        if exports.report or exports.dicom:
            cautions = replace(cautions, burned_in_text=has_burned_in_text(result, image))
        if exports.report:
            from breastfusion.reporting.pdf.report import report_pdf

            files["report"] = report_pdf(result, source=image, identify=exports.identify)
        if exports.dicom and result.status is not Status.REFUSED:
            files |= dicom_files(result, source=image)
    except InputError as error:
        cautions = replace(cautions, export_error=str(error))
    stem = stem_of(image) + "-forced" * result.forced if exports.identify else file_stem(result)
    return replace(result, cautions=cautions), files, stem


def exported_results(jobs: Sequence[Job], *, exports: Exports) -> list[PlainResult]:
    """Never cached, since the files hold the image and may name the patient."""
    plain = []
    for job, analysed in zip(jobs, analyze_jobs(jobs), strict=True):
        result, files, stem = exported(analysed, job.case.image, exports)
        plain.append(PlainResult(result.to_dict(), pictures_of(result), files, stem))
    return plain


def write_files(folder: Path, *groups: tuple[str, Mapping[str, bytes]]) -> dict[str, str]:
    """All or none. A group is a stem and its files by kind. Gives the path of each kind."""
    paths: dict[str, Path] = {}
    contents = {kind: content for _, files in groups for kind, content in files.items()}
    try:
        for stem, files in groups:
            paths |= _free_paths(folder, stem, files)
        if paths:
            folder.mkdir(parents=True, exist_ok=True)
        write_whole({path: contents[kind] for kind, path in paths.items()})
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose a folder of yours with room."
        ) from error
    return {kind: str(path) for kind, path in paths.items()}


def _free_paths(folder: Path, stem: str, files: Mapping[str, bytes]) -> dict[str, Path]:
    """Numbered where they have to be, so that no file is overwritten with other content."""
    # File systems allow 255 bytes, and the suffix needs some.
    stem = stem.encode(errors="replace")[:200].decode(errors="ignore")
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        paths = {kind: folder / file_name(name, kind) for kind in files}
        if all(not p.exists() or p.read_bytes() == files[kind] for kind, p in paths.items()):
            break
    return paths
