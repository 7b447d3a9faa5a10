// The report's layout. Its words and numbers come from report.py.

#let report = json(bytes(sys.inputs.content))
#let pictures = json(bytes(sys.inputs.pictures))
#let date = datetime(year: report.date.at(0), month: report.date.at(1), day: report.date.at(2))

#let quiet = luma(90)
#let rule = 0.5pt + luma(200)
#let colours = (lower: rgb("#0072b2"), uncertain: luma(110), higher: rgb("#c25400"))
#let alarm = rgb("#a01818")
#let small(body) = text(size: 7.5pt, fill: quiet, body)

// All are listed, since Typst's own fallback gives up after one font.
#let families(region) = (
  ("Noto Sans", "Noto Sans CJK " + region)
    + json(bytes(sys.inputs.families)).filter(name => "CJK" not in name)
)

#set document(title: "BreastFusion report " + report.reference, date: date)
#set text(font: families("SC"), size: 9pt)
#set par(spacing: 0.9em)
#set list(spacing: 0.75em)
#set table(stroke: (x, y) => (bottom: rule), inset: (x: 0pt, y: 4pt), column-gutter: 0pt)
#show table.cell.where(y: 0): set text(fill: quiet, size: 8pt)
#show heading: set text(size: 10.5pt)
#show heading: set block(above: 1.5em, below: 0.7em)
#set page(paper: "a4", margin: (x: 17mm, top: 15mm, bottom: 20mm), footer: context small[
  #report.notice
  #if report.forced != none { text(fill: alarm, weight: "bold")[FORCED RESULT] }
  #h(1fr) Image #report.reference · page #counter(page).display("1 of 1", both: true)
])

// Users' text: each line in its own direction and language.
#let written(lines) = for line in lines {
  let region = (zh: "SC", ja: "JP", ko: "KR").at(line.lang, default: "SC")
  set text(
    font: families(region),
    lang: line.lang,
    dir: if line.dir == "rtl" { rtl } else { ltr },
  )
  // A short value stays beside its label, whichever way it runs.
  set align(if lines.len() == 1 and line.text.len() < 120 { left } else { start })
  block(width: 100%, spacing: 0.85em, par(leading: 0.85em, line.text))
}
#let facts(rows) = grid(
  columns: (22mm, 1fr), row-gutter: 0.85em,
  ..rows.map(((name, lines)) => (text(fill: quiet, name), written(lines))).flatten(),
)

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

#text(size: 16pt, weight: "bold")[BreastFusion report] #h(1fr) #date.display()

#report.about #h(1fr) #small[Image #report.reference]

#if report.identity.len() > 0 { block(stroke: (y: rule), inset: (y: 7pt), facts(report.identity)) }

#if report.forced != none {
  block(width: 100%, fill: alarm, inset: 7pt, text(fill: white, weight: "bold", report.forced))
}

#if pictures != none {
  let (overview, ..close) = pictures.figures
  let shown(figure, height) = stack(
    spacing: 4pt,
    block(fill: black, width: 100%, height: height, align(center + horizon, {
      image(bytes(figure.jpeg), width: 100%, height: height, fit: "contain", alt: figure.caption)
    })),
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
    #if verdict.members != "" { small[Members: #verdict.members.] }
  ],
))

#list(..report.warnings)

#if report.measurements != none [
  = Measurements
  #table(
    columns: (0.5fr, 1.2fr, 0.8fr, 1.4fr, 0.7fr, 1.4fr),
    table.header(..report.measurements.head),
    ..report.measurements.rows.flatten(),
  )
  #small(report.measurements.note)
]

= #if report.calls.len() > 1 [Readers’ calls] else [Reader’s call]
#if report.calls.len() == 0 [None was recorded.]
#for call in report.calls { block(below: 1.4em, facts(call)) }

#if json(bytes(sys.inputs.spelled)) {
  small[Characters that this report cannot print stand as their Unicode numbers, in brackets.]
}

#if report.features.len() > 0 {
  block(breakable: false, above: 1.6em)[
    = Main features
    #table(
      columns: (1fr, 22mm, 40mm),
      table.header[What moved the radiomics member most][Value][Push (SHAP, log-odds)],
      ..report.features.map(((words, name, ..rest)) => ([#words \ #small(name)], ..rest)).flatten(),
    )
    #small[These are the model’s inputs, from its resized crop of the first finding, and not measurements of the lesion.]
  ]
}

#let limits = list(
  [#report.notice It is not for diagnosis or for decisions about care.],
  ..report.limits,
  ..if pictures != none and pictures.figures.len() > 2 {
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
