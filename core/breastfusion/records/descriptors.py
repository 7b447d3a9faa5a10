"""BI-RADS descriptors: what the model proposes, and apart from that what a reader confirms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

from breastfusion.imaging.region import Box

# Each descriptor's terms, in lower case. Where several may apply, the most worrying is the last.
Terms = Mapping[str, tuple[str, ...]]

# The overlap from which a box that was drawn again still marks the same finding.
SAME_FINDING = 0.25


@dataclass(frozen=True)
class Proposal:
    """For one descriptor."""

    probabilities: dict[str, float]
    # Only for the terms that are good enough to propose: how many held-out proposals the
    # radiologists agreed with, and of how many.
    agreement: dict[str, tuple[int, int]]

    @property
    def term(self) -> str | None:
        likeliest = max(self.probabilities, key=self.probabilities.__getitem__)
        return likeliest if likeliest in self.agreement else None

    @classmethod
    def pooled(cls, views: Sequence["Proposal"]) -> Self:
        terms = views[0].probabilities
        mean = {term: fmean(view.probabilities.get(term, 0) for view in views) for term in terms}
        return cls(mean, views[0].agreement)


@dataclass(frozen=True)
class Confirmed:
    """A reader's terms for one image. A finding's go by its place, so they outlast its outline."""

    image: dict[str, str] = field(default_factory=dict)
    findings: tuple[tuple[Box, dict[str, str]], ...] = ()

    def at(self, box: Box | None) -> dict[str, str]:
        """Of the finding there or, with no box, of the image."""
        if box is None:
            return self.image
        place = self._place(box)
        return {} if place is None else self.findings[place][1]

    def with_terms(self, box: Box | None, terms: Mapping[str, str | None]) -> Self:
        """None takes a descriptor's term back."""
        merged = {name: term for name, term in {**self.at(box), **terms}.items() if term}
        if box is None:
            return replace(self, image=merged)
        others = (each for index, each in enumerate(self.findings) if index != self._place(box))
        corners = Box(*map(int, box))
        return replace(self, findings=(*others, *[(corners, merged)] * bool(merged)))

    def _place(self, box: Box) -> int | None:
        overlaps = [box.overlap(own) for own, _ in self.findings]
        return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= SAME_FINDING else None


@dataclass(frozen=True)
class Descriptor:
    """As it is shown: of a finding or a breast, in one view or in several."""

    name: str
    terms: tuple[str, ...]
    proposal: Proposal | None
    confirmed: str | None

    @property
    def proposed(self) -> str | None:
        return self.proposal.term if self.proposal else None

    @property
    def agreement(self) -> str:
        """Of the proposed term, on held-out images."""
        assert self.proposal is not None and self.proposed is not None
        agreed, total = self.proposal.agreement[self.proposed]
        return f"radiologists agreed {agreed:,} of {total:,} times"


def descriptors_of(
    lexicon: Terms, views: Sequence[tuple[Mapping[str, Proposal], Mapping[str, str]]]
) -> list[Descriptor]:
    """From each view's proposals and confirmed terms. Of two that she confirmed, the more
    worrying holds."""
    described = []
    for name, terms in lexicon.items():
        proposals = [proposed[name] for proposed, _ in views if name in proposed]
        hers = {confirmed.get(name) for _, confirmed in views}
        term = next((term for term in reversed(terms) if term in hers), None)
        pooled = Proposal.pooled(proposals) if proposals else None
        described.append(Descriptor(name, terms, pooled, term))
    return described
