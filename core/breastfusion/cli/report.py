"""`breastfusion report`"""

import argparse
import json
import sys
from pathlib import Path

from breastfusion.errors import InputError, ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="one patient's files, folders or ZIPs"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for the PDF"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--dicom", action="store_true", help="also write the report as DICOM")
    parser.add_argument("--identify", action="store_true", help="name the patient in the report")
    parser.add_argument(
        "--one-patient",
        action="store_true",
        help="continue even if the files indicate several patients",
    )


def run(arguments: argparse.Namespace) -> int:
    from breastfusion.analysis.exam import Exam
    from breastfusion.analysis.patient_files import files_at
    from breastfusion.reporting.exports import patient_files, patient_stem, write_files
    from breastfusion.reporting.patient import PatientSummary, specimen_answer

    # Not analysed yet, so that a mix of patients is refused at once.
    exam = Exam(analysed=False)
    exam.add(files_at(arguments.paths))
    exam.wait()
    for name, reason in exam.left_out:
        print(f"{name}: {reason}", file=sys.stderr)
    if not (hanging := exam.hanging()).views:
        raise InputError("There is no breast image that can be read, so no report was written.")
    if arguments.one_patient:
        exam.declare_one_patient(hanging)
    elif hanging.in_question:
        groups = "".join(
            f"\n  {', '.join(v.name for v in own)}" for own in hanging.patients.values()
        )
        raise InputError(
            f"The files' {hanging.differing} indicate different patients, so no report was "
            f"written. Give one patient's files, or add --one-patient if they are one.{groups}"
        )
    exam.analyse()
    exam.wait()
    problems = [(v.name, v.review.problem) for v in exam.hanging().views if v.review]
    for name, problem in problems:
        if isinstance(problem, ModelError):
            raise problem
        if problem:
            print(f"{name}: {problem}", file=sys.stderr)

    summary = PatientSummary.of(exam)
    analysed = any(result.segmentation is not None for result in summary.patient.images)
    if arguments.dicom and not analysed:
        print("No image was analysed, so there is only the PDF.", file=sys.stderr)
    made = patient_files(summary, dicom=arguments.dicom and analysed, identify=arguments.identify)
    files = write_files(arguments.out, (patient_stem(summary), made))
    if arguments.json:
        print(json.dumps(summary.to_dict() | {"files": files}))
    else:
        scored = (each for each in summary.patient.specimens if each.fields)
        specimens = [f"{each.name}, by the model: {specimen_answer(each)}." for each in scored]
        print("\n".join([summary.text, "", *specimens, *summary.cautions, *files.values()]))
    return int(bool(exam.left_out) or any(problem for _, problem in problems))
