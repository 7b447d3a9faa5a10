"""The benchmarks of several models as one document, and as a folder of spreadsheets."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from breastfusion.cards import folder_digest, read_card
from breastfusion.errors import InputError
from breastfusion.evaluation import comparisons
from breastfusion.evaluation.cost_tables import cost_table
from breastfusion.evaluation.groups import Classifier, read_classifier
from breastfusion.evaluation.leaderboards import boards_of
from breastfusion.evaluation.paper_tables import paper_sentences, paper_table
from breastfusion.evaluation.report import INTERVALS, brief_tables, tables_of
from breastfusion.evaluation.tables import Table
from breastfusion.locations import write_whole

DOCUMENT = "benchmarks.md"


@dataclass(frozen=True)
class Section:
    title: str
    # Paragraphs and tables, in order.
    parts: list[str | Table]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table) and part.rows]


def classifiers_in(folders: Mapping[str, Path]) -> dict[str, Classifier]:
    return {
        name: read_classifier(folder)
        for name, folder in folders.items()
        if read_card(folder).kind == "classifier"
    }


def sections_of(folders: Mapping[str, Path], *, full: bool) -> list[Section]:
    models = classifiers_in(folders)
    boards = boards_of(models)
    if full:
        shared_tables = [table for board in boards for table in comparisons.board_tables(board)]
    else:
        shared_tables = [
            *comparisons.brief_leaderboards(boards),
            comparisons.brief_paired_table(boards),
        ]
    papers = [
        f"**{name}.** {' '.join(paper_sentences(model))}"
        for name, model in models.items()
        if model.card.paper
    ]
    shared = [
        Section("Leaderboards", [comparisons.SHARED, *shared_tables]),
        Section("Published methods", [paper_table(models), *papers]),
        Section("Resources", [cost_table(folders)]),
    ]
    own = [_model_section(name, folder, full=full) for name, folder in folders.items()]
    return [section for section in shared if section.tables] + own


def markdown(sections: Iterable[Section]) -> str:
    blocks = [INTERVALS]
    for section in sections:
        blocks.append(f"## {section.title}")
        parts = (part for part in section.parts if isinstance(part, str) or part.rows)
        blocks += [part if isinstance(part, str) else part.markdown() for part in parts]
    return "\n\n".join(blocks) + "\n"


def write_folder(sections: Sequence[Section], out: Path) -> None:
    """The document, and a CSV file for each table in a folder for each section."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        files = {out / DOCUMENT: markdown(sections).encode()}
        for section, folder in zip(sections, _file_names(sections), strict=True):
            (out / folder).mkdir(exist_ok=True)
            for table, name in zip(section.tables, _file_names(section.tables), strict=True):
                files[out / folder / f"{name}.csv"] = table.spreadsheet()
        write_whole(files)
    except OSError as error:
        raise InputError(
            f"The tables cannot be written to {out} ({error.strerror}). Choose another folder."
        ) from error


def _model_section(name: str, folder: Path, *, full: bool) -> Section:
    card = read_card(folder)
    tables = tables_of(folder, every_member=True) if full else brief_tables(folder)
    about = " ".join([card.split, *card.differences, f"Digest `{folder_digest(folder)[:12]}`."])
    return Section(name, [about, *tables] if tables else [about, "It stores no predictions."])


def _file_names(titled: Iterable[Section | Table]) -> Iterator[str]:
    taken: set[str] = set()
    for each in titled:
        stem = "-".join(re.findall(r"\w+", each.title.lower()))[:100] or "table"
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        taken.add(name := next(name for name in names if name not in taken))
        yield name
