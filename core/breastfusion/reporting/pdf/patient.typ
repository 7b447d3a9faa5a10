// A patient's report. Its words and numbers come from patient.py.

#import "style.typ": *
#show: styled.with("Patient")
#set table(inset: (left: 0pt, right: 10pt, y: 4pt))

#let gallery(figures) = if figures.len() > 0 {
  grid(columns: (1fr,) * 4, gutter: 2mm, ..figures.map(figure => {
    stack(spacing: 4pt, framed(figure, 38mm), small(figure.caption))
  }))
  if report.smoothed != none { block(above: 6pt, small(report.smoothed)) }
}
#let descriptors(rows) = if rows.len() > 0 {
  table(
    columns: (1fr, 1fr, 1.6fr),
    table.header[Descriptor][Confirmed by a reader][Proposed by the model],
    ..rows.flatten(),
  )
}

#opening("Patient")

#for flag in report.flags {
  block(stroke: (left: 3pt + alarm), inset: (left: 8pt, y: 3pt), text(fill: alarm, weight: "bold", flag))
}

= Lesions
#if report.overview.len() == 0 [None was marked.] else {
  table(
    columns: (auto, auto, 2.2fr, 1.1fr, auto, 0.9fr),
    table.header[][Side][Finding][Model’s highest score][Reader][Biopsy],
    ..report.overview.flatten(),
  )
}
#small(report.scope.join(" "))

#if report.breasts.len() > 0 [
  = Assessment
  #facts(report.breasts)
]

#if report.calls.len() > 0 [
  = Readers’ calls
  #for call in report.calls { block(below: 1.4em, facts(call)) }
]

= Findings
#written(report.text)
#small(report.authorship)

#if report.descriptors.len() > 0 { block(breakable: false, above: 1.8em)[
  = Breasts
  #descriptors(report.descriptors)
] }

#for (lesion, figures) in report.lesions.zip(pictures.lesions) {
  block(breakable: false, above: 1.8em)[
    = #lesion.title
    #facts(lesion.facts)
    #gallery(figures)
  ]
  table(
    columns: (1fr, 1fr, 1.6fr),
    table.header[Seen in][Length × width][Model],
    ..lesion.findings.flatten(),
  )
  small(lesion.meaning)
  descriptors(lesion.descriptors)
}

#for (specimen, figures) in report.specimens.zip(pictures.specimens) {
  block(breakable: false, above: 1.8em)[
    = #specimen.title
    #facts(specimen.facts)
    #gallery(figures)
  ]
}
#if report.specimens.len() > 0 { small[Concordance. #report.rule] }

= Images
#table(
  columns: (1fr, if report.images.any(row => row.at(1).len() > 0) { 1.4fr } else { 0pt }, 1.6fr),
  table.header[Image][][Model],
  ..report.images.map(((title, file, answer)) => (title, [#written(file)], answer)).flatten(),
)
#list(..report.both)

= Limits
#text(size: 8.5pt, list(
  [#report.notice It is not for diagnosis or for decisions about care.],
  ..report.warnings,
))
#for model in report.models { block(breakable: false, small[
  *Model #model.name.* #model.limits.join(" ") SHA-256 #model.digest
]) }
#spelled

#small[BreastFusion #report.version]
