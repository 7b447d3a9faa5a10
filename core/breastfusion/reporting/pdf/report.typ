// One image's report. Its words and numbers come from report.py.

#import "style.typ": *
#show: styled.with("Image")

#let scale(marks) = {
  let widths = (marks.lower, marks.higher - marks.lower, 1 - marks.higher)
  block(below: 4pt, {
    stack(dir: ltr, ..widths.zip(colours.values()).map(((width, colour)) => {
      rect(width: width * 100%, height: 6pt, fill: colour.lighten(45%))
    }))
    place(top + left, dx: marks.at * 100% - 1pt, dy: -2.5pt, rect(width: 2pt, height: 11pt, fill: black))
  })
  small(marks.legend.join(h(1fr)))
}

#opening("Image")

#if pictures != none {
  let (overview, ..close) = pictures.figures
  let shown(figure, height) = stack(
    spacing: 4pt,
    framed(figure, height),
    small(figure.caption + if figure.caption == "Heat map" {
      let ramp = gradient.linear(..pictures.ramp.map(colour => rgb(..colour)))
      [#h(1fr) less #box(width: 11mm, height: 4pt, fill: ramp) more]
    }),
  )
  if close.len() == 0 { shown(overview, 88mm) } else {
    grid(
      columns: (1fr, 41mm), gutter: 3mm,
      shown(overview, 88mm),
      stack(spacing: 2.6mm, ..close.map(figure => shown(figure, 41mm))),
    )
  }
}

#let verdict = report.verdict
#let colour = if verdict.kind == none { black } else { colours.at(verdict.kind) }
#block(breakable: false, stroke: (left: 3pt + colour), inset: (left: 10pt, y: 4pt), above: 1.3em, grid(
  columns: (1fr, 1fr), gutter: 7mm,
  [
    #text(size: 14pt, weight: "bold", fill: colour, verdict.headline)
    #if report.forced != none { text(fill: alarm, weight: "bold")[(forced)] }

    #verdict.text

    #if verdict.scale != none { scale(verdict.scale) }
  ],
  [
    #report.meaning.join(" ")

    #if report.model != none { small[Model: #report.model.name.] }
    #if verdict.members != "" { small[Ensemble members: #verdict.members.] }
  ],
))

#list(..report.warnings)

#if report.measurements != none [
  = Measurements
  #table(
    columns: (1fr, 1.2fr, 0.8fr, 1.4fr, 0.7fr, 1.4fr),
    table.header(..report.measurements.head),
    ..report.measurements.rows.flatten(),
  )
  #small(report.measurements.note)
]

#if report.loop.len() > 0 [
  = Through the loop
  #table(
    columns: (0.7fr, 1fr, 2fr, 1fr, 1.4fr),
    table.header[][Followed in frames][Scores by frame][Frame reported][Answer],
    ..report.loop.flatten(),
  )
]

#if report.descriptors.len() > 0 [
  = BI-RADS descriptors
  #table(
    columns: (auto, 1fr, 1fr), inset: (left: 0pt, right: 8pt, y: 4pt),
    table.header[][Confirmed by a reader][Proposed by the model],
    ..report.descriptors.flatten(),
  )
]

= #if report.calls.len() > 1 [Readers’ calls] else [Reader’s call]
#if report.calls.len() == 0 [None was recorded.]
#for call in report.calls { block(below: 1.4em, facts(call)) }

#spelled

#if report.features.len() > 0 {
  block(breakable: false, above: 1.6em)[
    = Main features
    #table(
      columns: (1fr, 22mm, 40mm),
      table.header[Most influential radiomic features][Value][Effect (SHAP, log-odds)],
      ..report.features.map(((words, name, ..rest)) => ([#words \ #small(name)], ..rest)).flatten(),
    )
    #small[The values come from the model’s resized crop of the first finding, and are not measurements of that finding.]
  ]
}

#let limits = list(
  [#report.notice It is not for diagnosis or for decisions about care.],
  ..report.limits,
  ..if pictures != none and pictures.figures.len() > 2 and report.heat != none {
    (report.heat,)
  },
)

#block(breakable: false, above: 1.6em)[
  = Limits
  #text(size: 8.5pt, limits)
]

= Version
BreastFusion #report.version#if report.model != none [, model #report.model.name \
  #small[SHA-256 #report.model.digest]]
