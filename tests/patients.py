"""Patients whose images have made-up findings, so that no network runs."""

from dataclasses import replace

import numpy as np

from breastfusion.analysis.analyzer import Request
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.patient_files import PatientFile
from breastfusion.analysis.review import Review
from breastfusion.analysis.views import ExamImage
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.writing import png_bytes
from breastfusion.preprocessing.step import Step
from breastfusion.records.descriptors import Proposal
from tests.handmade import dicom_source, rectangle, result_of, speckle

# Half a disc, with the chest wall on the left. At 0.5 mm a pixel its nipple is 100 mm from that.
SHAPE, NIPPLE = (500, 300), (200, 250)
IRREGULAR = Proposal({"oval": 0.2, "round": 0.1, "irregular": 0.7}, {"irregular": (8, 10)})


def mammogram(side, view, *boxes, date="20240229", scaled=True, **header):
    y, x = np.indices(SHAPE)
    grey = 120 + len(view) + ord(side) + int(date) % 13
    pixels = (grey * (np.hypot(x, y - NIPPLE[1]) < NIPPLE[0])).astype(np.uint8)
    spacing = [0.5, 0.5] if scaled else None
    tags = {"ImageLaterality": side, "ViewPosition": view, "StudyDate": date, **header}
    file = dicom_source(pixels, Modality="MG", PixelSpacing=spacing, **tags)
    return f"{side}{view} {date}", file, "mammogram", boxes


def ultrasound(*boxes, seed=0, **header):
    return f"scan {seed}", dicom_source(speckle(seed), **header), "ultrasound", boxes


def field(name, *scores):
    boxes = [(10 + 50 * place, 10, 50 + 50 * place, 50) for place in range(len(scores))]
    return name, png_bytes(speckle(sum(name.encode()))), "histology", boxes, scores


def around(x, y, half=10):
    return x - half, y - half, x + half, y + half


def image_of(name, content, modality, boxes, scores=None):
    scan = read_scan(content)
    result = result_of(content, [rectangle(*box, scan.shape) for box in boxes], modality=modality)
    crop = ModelInput(None, (Step("Crop", scan.grey[:40, :40], {}),), np.ones((40, 40), "f4"))
    findings = [
        replace(
            each,
            model_input=replace(crop, frame=each.region.box),
            probability_malignant=score,
            suspicion=result.model.thresholds.suspicion(score),
            class_probabilities={"benign": 1 - score, "malignant": score},
            descriptors={} if scores else {"shape": IRREGULAR},
        )
        for place, each in enumerate(result.findings)
        for score in [scores[place] if scores else each.score]
    ]
    image = ExamImage(PatientFile(name, content), result.scan)
    result = result.with_findings(findings) if findings else result
    image.review = Review(result.scan, Request(force=False), results=[result])
    return image


def exam_with(*images):
    exam = Exam(analysed=False)
    exam.images = [image_of(*each) for each in images]
    exam.wait()
    return exam
