"""What was found in a cine loop beyond the one frame that a result shows. Frames count from 0."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from breastfusion.imaging.region import Box
from breastfusion.learning.thresholds import Suspicion
from breastfusion.records.kinds import FindingKind

UNTESTED = "The model learned from still images, and has not been tested on real loops."


class Scope(StrEnum):
    """What a loop's answer is for."""

    LOOP = "loop"
    # She gave an outline that names no frame, and it was put where it fits best.
    FITTED = "fitted frame"
    # She has chosen the frame, or edited its outlines.
    FRAME = "frame"


@dataclass(frozen=True)
class ScoredFrame:
    """One lesion in one frame."""

    frame: int
    box: Box
    kind: FindingKind
    tentative: bool
    score: float
    # None for a model with no malignant class.
    suspicion: Suspicion | None
    descriptors: dict[str, dict[str, float]]

    @property
    def probability_malignant(self) -> float | None:
        return self.score if self.suspicion else None


@dataclass(frozen=True)
class Track:
    """One lesion, through the frames in which it was followed."""

    boxes: dict[int, Box]
    scored: tuple[ScoredFrame, ...]
    # The one of those that is proposed, and whose score is the lesion's.
    frame: int

    @property
    def answer(self) -> ScoredFrame:
        return next(each for each in self.scored if each.frame == self.frame)

    @property
    def extent(self) -> str:
        """Such as "31 to 58"."""
        return " to ".join(dict.fromkeys(str(end(self.boxes) + 1) for end in (min, max)))


@dataclass(frozen=True, kw_only=True)
class LoopFindings:
    scope: Scope
    frame_count: int
    # The first answers for the loop.
    tracks: tuple[Track, ...] = ()
    searched: tuple[int, ...] = ()
    # Blank, lifted off the skin, in colour, or refused.
    passed_over: tuple[int, ...] = ()
    # Where the search marked a lesion that other frames did not bear out, or that was not scored.
    unconfirmed: tuple[int, ...] = ()

    def sentences(self, frame: int) -> Iterator[str]:
        """For a result that shows this frame."""
        shown = f"frame {frame + 1} of {self.frame_count}"
        first = self.tracks[0] if self.tracks else None
        if self.scope is Scope.LOOP:
            yield f"This answer is for the whole loop, and is based on {shown}. {UNTESTED}"
        elif self.scope is Scope.FITTED:
            yield (
                f"Your outline has no frame number, so it was put on {shown}, where it fits best. "
                f"If that is wrong, choose the frame. No other frame was searched. {UNTESTED}"
            )
        else:
            whole = first and f" The whole loop scores {_scored(first)}."
            yield f"This answer is for {shown} alone.{whole or ''} {UNTESTED}"
        for nth, track in zip(("second", "third", "fourth"), self.tracks[1:], strict=False):
            if track.frame != frame:
                yield (
                    f"A {nth} lesion was followed through frames {track.extent}. "
                    f"It scores {_scored(track)}."
                )
        if first and {each.suspicion for each in first.scored} >= {
            Suspicion.LOWER,
            Suspicion.HIGHER,
        }:
            low, high = (end(each.score for each in first.scored) for end in (min, max))
            yield f"The lesion scores {low:.0%} to {high:.0%}, depending on the frame. Review each."
        if self.unconfirmed:
            yield (
                f"The model also marked something in {frames_in_words(self.unconfirmed)}. That "
                "mark is unconfirmed and has no score."
            )

    def to_dict(self) -> dict[str, Any]:
        """Its frames count from 1, as `--frame` does."""
        lesions = [
            {
                "lesion": number,
                "frame": track.frame + 1,
                "first_frame": min(track.boxes) + 1,
                "last_frame": max(track.boxes) + 1,
                "probability_malignant": track.answer.probability_malignant,
                "suspicion": track.answer.suspicion,
            }
            for number, track in enumerate(self.tracks, start=1)
        ]
        return {
            "answer_for": self.scope,
            "frames": self.frame_count,
            "lesions": lesions,
            "searched": [each + 1 for each in self.searched],
            "unconfirmed": [each + 1 for each in self.unconfirmed],
            "tested_on_real_loops": False,
        }

    def with_frames(self, findings: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """After the JSON of those findings, that of each other frame that the answer rests on."""
        tracks = self.tracks if self.scope is Scope.LOOP else ()
        listed = {(each["frame"] - 1, Box(*each["box"])) for each in findings}
        return findings + [
            {
                "kind": each.kind,
                "box": list(each.box),
                "tentative": each.tentative,
                "probability_malignant": each.probability_malignant,
                "descriptors": each.descriptors,
                "confirmed": {},
                "frame": each.frame + 1,
                "lesion": number,
            }
            for number, track in enumerate(tracks, start=1)
            for each in track.scored
            if (each.frame, each.box) not in listed
        ]


def frames_in_words(frames: Iterable[int]) -> str:
    *others, last = (str(each + 1) for each in frames)
    return f"frames {', '.join(others)} and {last}" if others else f"frame {last}"


def _scored(track: Track) -> str:
    score = track.answer.score
    percent = "under 1%" if score < 0.01 else "over 99%" if score > 0.99 else f"{score:.0%}"
    return f"{percent}, in frame {track.frame + 1}"
