// What every report has: its content, fonts, colours and page.

#let report = json(bytes(sys.inputs.content))
#let pictures = json(bytes(sys.inputs.pictures))
#let date = datetime(year: report.date.at(0), month: report.date.at(1), day: report.date.at(2))

#let quiet = luma(90)
#let rule = 0.5pt + luma(200)
#let colours = (lower: rgb("#0072b2"), uncertain: luma(110), higher: rgb("#c25400"))
#let alarm = rgb("#a01818")
#let small(body) = text(size: 7.5pt, fill: quiet, body)

// All are listed, since Typst's own fallback gives up after one font. Chinese, Japanese and Korean
// draw some characters differently, so that language's fonts come early: Linux's, Windows', macOS's.
#let installed = json(bytes(sys.inputs.families))
#let regional = (
  SC: ("Noto Sans CJK SC", "Microsoft YaHei", "PingFang SC"),
  JP: ("Noto Sans CJK JP", "Yu Gothic", "Hiragino Sans"),
  KR: ("Noto Sans CJK KR", "Malgun Gothic", "Apple SD Gothic Neo"),
)
#let families(region) = (
  installed.slice(0, 1) + regional.at(region).filter(name => name in installed) + installed.slice(1)
)

#let styled(subject, body) = {
  set document(title: "BreastFusion report " + report.reference, date: date)
  set text(font: families("SC"), size: 9pt)
  set par(spacing: 0.9em)
  set list(spacing: 0.75em)
  set table(stroke: (x, y) => (bottom: rule), inset: (x: 0pt, y: 4pt), column-gutter: 0pt)
  show table.cell.where(y: 0): set text(fill: quiet, size: 8pt)
  show heading: set text(size: 10.5pt)
  show heading: set block(above: 1.5em, below: 0.7em)
  set page(paper: "a4", margin: (x: 17mm, top: 15mm, bottom: 20mm), footer: context small[
    #report.notice
    #if report.forced != none { text(fill: alarm, weight: "bold")[FORCED RESULT] }
    #h(1fr) #subject #report.reference · page #counter(page).display("1 of 1", both: true)
  ])
  body
}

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

#let opening(subject) = [
  #text(size: 16pt, weight: "bold")[BreastFusion report] #h(1fr) #date.display()

  #report.about #h(1fr) #small[#subject #report.reference#if report.issued != none [, #report.issued.name]]

  #if report.issued != none and report.issued.revision != none {
    block(width: 100%, stroke: 0.8pt, inset: 7pt)[*Revised report.* #report.issued.revision]
  }

  #if report.identity.len() > 0 { block(stroke: (y: rule), inset: (y: 7pt), facts(report.identity)) }

  #if report.forced != none {
    block(width: 100%, fill: alarm, inset: 7pt, text(fill: white, weight: "bold", report.forced))
  }
]

#let framed(figure, height) = block(fill: black, width: 100%, height: height, align(center + horizon, {
  image(bytes(figure.jpeg), width: 100%, height: height, fit: "contain", alt: figure.caption)
}))

#let spelled = {
  let note = json(bytes(sys.inputs.spelled))
  if note != none { small(note) }
}
