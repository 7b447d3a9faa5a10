"""Where a finding lies. What a reader says of it goes by that, so that it outlasts an outline."""

from dataclasses import dataclass, field, replace

from breastfusion.imaging.limits import choose_frame
from breastfusion.imaging.region import Box
from breastfusion.records.loop import LoopFindings

# The overlap from which a box that was drawn again still marks the same finding.
SAME_FINDING = 0.25


@dataclass(frozen=True)
class Spot:
    box: Box
    # Only in a loop.
    frame: int | None = None
    loop: LoopFindings | None = field(default=None, repr=False)

    @property
    def lesion(self) -> int | None:
        """The number, from 1, of the loop's lesion that was followed through here."""
        overlaps = {
            number: self.box.overlap(track.boxes[self.frame])
            for number, track in enumerate(self.loop.tracks if self.loop else (), start=1)
            if self.frame in track.boxes
        }
        near = (number for number, overlap in overlaps.items() if overlap >= SAME_FINDING)
        return max(near, key=overlaps.__getitem__, default=None)

    def overlap(self, box: Box, frame: int | None) -> float:
        """In another frame, only the same lesion counts, wherever it has moved to."""
        # What names no frame was said when only a file's middle one was read.
        frame = choose_frame(frame, self.loop.frame_count) if self.loop else self.frame
        if frame == self.frame:
            return self.box.overlap(box)
        other = replace(self, box=box, frame=frame)
        return SAME_FINDING if self.lesion and self.lesion == other.lesion else 0
