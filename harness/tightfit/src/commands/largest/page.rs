//! What `largest` found as one page, with a chart of memory against the value.
//!
//! Users' text reaches it only through `maud`, which escapes it. It has no script.

use std::collections::BTreeMap;

use maud::{Markup, html};
use tightfit_model::Bytes;

use super::Largest;
use crate::commands::repeat::CaseAnswer;
use crate::render::document;
use crate::text::quote::one_line;

/// The plot, in the chart's own units. The cards' names go to the right of it.
const WIDTH: f64 = 660.0;
const HEIGHT: f64 = 360.0;
const LINE: f64 = 14.0;
const LONGEST_LABEL: usize = 44;

const STYLE: &str = "
svg { width: 100%; height: auto; overflow: visible; }
svg text { fill: var(--faint); font-size: 12px; }
svg .card { fill: none; stroke: var(--faint); stroke-dasharray: 5 4; }
svg .axis { fill: none; stroke: var(--rule); }
svg .needs { fill: none; stroke: var(--buffers); stroke-width: 2.5; }
svg .run { fill: var(--buffers); }
svg .answer { fill: var(--good); }
";

pub fn page(searches: &[CaseAnswer<Largest>]) -> String {
    let body = html! {
        @for CaseAnswer { case, value: found } in searches {
            h1 {
                "The largest " (one_line(&found.name)) " for each card "
                small { (one_line(case)) " (" (found.obtained()) ")" }
            }
            @for remark in found.remarks() { p.cause { (one_line(&remark)) } }
            (chart(found))
            p.note {
                "The blue line is the most that a run needed on any card. Each dashed line is a card's "
                "memory, and a green mark is the largest value that the card takes."
            }
            section { table {
                thead { tr {
                    th { "Card" } th.number { "Memory" } th.number { "Largest" } th.number { "Peak" }
                    th { "The next value" }
                } }
                tbody { @for row in &found.rows { tr {
                    td { (one_line(&row.device)) } td.number { (Bytes(row.memory_bytes)) }
                    td.number { (row.describe_largest()) } td.number { (row.describe_peak()) }
                    td { (row.describe_next()) }
                } } }
            } }
        }
    };
    document("the largest value for each card", STYLE, &body)
}

fn chart(found: &Largest) -> Markup {
    let (mut needs, mut cards) = (BTreeMap::new(), BTreeMap::<u64, Vec<&str>>::new());
    for row in &found.rows {
        // Cards of one nominal size would be drawn over each other.
        cards.entry(row.memory_bytes.div_ceil(Bytes::gib(1).0)).or_default().push(&row.device);
        for (value, bytes) in row.runs.iter().filter_map(|run| Some((run.value, run.needs()?))) {
            needs.entry(value).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
        }
    }
    let top = found.rows.iter().map(|row| row.memory_bytes).max().unwrap_or(1) as f64 * 1.15;
    // Values far past the largest card's would squeeze the rest into a corner.
    let beyond = needs.iter().find(|(_, bytes)| **bytes as f64 > top).map(|(&value, _)| value);
    let reach = found.rows.iter().filter_map(|row| row.largest).max().unwrap_or(found.low);
    let last = beyond.unwrap_or(found.high).min(reach.saturating_add((reach - found.low) / 4 + 1));
    let last = last.max(reach);
    let x = |value: u64| (value - found.low) as f64 / (last - found.low).max(1) as f64 * WIDTH;
    let y = |bytes: u64| HEIGHT - bytes as f64 / top * HEIGHT;
    let points = needs.iter().map(|(&value, &bytes)| format!("{:.1},{:.1}", x(value), y(bytes)));
    let step = ((last - found.low) / 8).max(1) as usize;
    let (mut labels, mut lowest) = (Vec::new(), -LINE);
    for names in cards.values().rev() {
        let rows = found.rows.iter().filter(|row| names.contains(&row.device.as_str()));
        let level = y(rows.map(|row| row.memory_bytes).min().unwrap_or(0));
        lowest = level.max(lowest + LINE);
        let label = match names.join(", ") {
            all if all.len() <= LONGEST_LABEL || names.len() == 1 => all,
            _ => format!("{} and {} more", names[0], names.len() - 1),
        };
        labels.push((level, lowest, one_line(&label)));
    }
    html! {
        svg viewBox={ "-80 -10 " (WIDTH + 360.0) " " (HEIGHT.max(lowest) + 56.0) } role="img"
            aria-label="Memory against the value, with each card's memory" {
            clipPath id="plot" { rect x="-6" y="0" width=(WIDTH + 12.0) height=(HEIGHT + 6.0) {} }
            path.axis d={ "M0,0V" (HEIGHT) "H" (WIDTH) } {}
            @for part in 0..=4 {
                @let bytes = Bytes((top / 4.6) as u64 * part);
                text x="-8" y=(y(bytes.0) + 4.0) text-anchor="end" { (bytes) }
            }
            @for value in (found.low..=last).step_by(step) {
                text x=(x(value)) y=(HEIGHT + 18.0) text-anchor="middle" { (value) }
            }
            text x=(WIDTH / 2.0) y=(HEIGHT + 38.0) text-anchor="middle" { (one_line(&found.name)) }
            @for (level, beside, label) in &labels {
                path.card d={ "M0," (level) "H" (WIDTH) "L" (WIDTH + 14.0) "," (beside) } {}
                text x=(WIDTH + 18.0) y=(beside + 4.0) { (label) }
            }
            g clip-path="url(#plot)" {
                polyline.needs points=(points.collect::<Vec<_>>().join(" ")) {}
                @for (&value, &bytes) in &needs {
                    circle.run cx=(x(value)) cy=(y(bytes)) r="3" { title { (value) ": " (Bytes(bytes)) } }
                }
            }
            @for (row, value) in found.rows.iter().filter_map(|row| Some((row, row.largest?))) {
                circle.answer cx=(x(value)) cy=(y(row.memory_bytes)) r="4.5" {
                    title { (one_line(&row.device)) ": " (value) }
                }
            }
        }
    }
}
