//! A comparison as one page: tests by cards, then each case's findings and its memory over time.
//!
//! Users' text reaches it only through `maud`, which escapes it. It has no script.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use tightfit_model::Bytes;

use super::baseline::Rule;
use super::compare::{CaseRow, Comparison, Standing};
use crate::render::document;
use crate::testing::measure::Figures;
use crate::text::quote::one_line;

/// The plot, in the chart's own units. Labels go to the left of it and above.
const WIDTH: f64 = 900.0;
const HEIGHT: f64 = 150.0;

impl Comparison {
    pub fn html(&self) -> String {
        let title = format!("the gate {}", self.headline());
        let body = html! {
            h1 { span.verdict.pass[self.passes()] { "The gate " (self.headline()) } }
            @for remark in self.remarks() { p.cause { (one_line(&remark)) } }
            (self.grid())
            h2 { "Cases" }
            @for (number, row) in self.rows.iter().enumerate() { (case(number, row)) }
        };
        document(&title, include_str!("html.css"), &body)
    }

    fn grid(&self) -> Markup {
        let mut tests: BTreeMap<String, BTreeMap<String, Vec<usize>>> = BTreeMap::new();
        let mut sizes: BTreeMap<String, Option<Bytes>> = BTreeMap::new();
        for (number, row) in self.rows.iter().enumerate() {
            let (test, card) = test_and_card(row);
            let known = row.now.as_ref().or(row.before.as_ref());
            let size = sizes.entry(card.clone()).or_default();
            *size = (*size).max(known.and_then(|it| Some(it.devices.first()?.memory.0)));
            tests.entry(test).or_default().entry(card).or_default().push(number);
        }
        // The smallest cards, which fail first, stay in view.
        let cards: BTreeSet<_> = sizes.iter().map(|(card, size)| (size, card)).collect();
        html! {
            h2 { "Headroom, by test and card" }
            section { table.grid {
                thead { tr {
                    th { "Test" }
                    @for (size, card) in &cards {
                        th { (one_line(card)) @if let Some(size) = size { small { (size) } } }
                    }
                } }
                tbody { @for (test, cells) in &tests { tr {
                    th { (one_line(test)) }
                    @for (_, card) in &cards { td {
                        @for &number in cells.get(*card).into_iter().flatten() {
                            (cell(number, &self.rows[number]))
                        }
                    } }
                } } }
            } }
        }
    }
}

/// `prove@device=t4,po2=17` is the test `prove@po2=17` on the card `t4`.
fn test_and_card(row: &CaseRow) -> (String, String) {
    let (test, label) = row.name.rsplit_once('@').unwrap_or((&row.name, ""));
    let (named, rest): (Vec<_>, Vec<_>) =
        label.split(',').filter(|it| !it.is_empty()).partition(|it| it.starts_with("device="));
    let measured = row.now.as_ref().or(row.before.as_ref()).map(|measured| {
        measured.devices.iter().map(|device| device.name.as_str()).collect::<Vec<_>>().join("+")
    });
    let card = named.first().map(|it| it["device=".len()..].to_owned()).or(measured);
    let test = if rest.is_empty() { test.into() } else { format!("{test}@{}", rest.join(",")) };
    (test, card.unwrap_or("unknown".into()))
}

fn class(row: &CaseRow) -> String {
    row.standing().to_string().to_lowercase()
}

fn cell(number: usize, row: &CaseRow) -> Markup {
    let now = row.now.as_ref();
    let grew = row.findings.iter().any(|finding| finding.rule == Rule::Growth);
    let growth = row.change().filter(|_| grew && row.shortfall.is_none());
    let figure = match now {
        _ if growth.is_some() => growth.clone(),
        Some(now) if now.partial => Some(now.describe_verdict()),
        Some(now) => Some(row.headroom().unwrap_or_else(|| now.verdict.to_string())),
        None => row.findings.first().map(|finding| finding.rule.to_string()),
    };
    let remarks = [
        (row.standing() != Standing::Passed).then(|| class(row)),
        row.change().filter(|_| growth.is_none()),
        row.marginal.then(|| "marginal".into()),
        now.filter(|now| now.partial && growth.is_some()).map(|_| "partial".into()),
    ];
    let remarks: Vec<String> = remarks.into_iter().flatten().collect();
    html! {
        a class=(class(row)) href={ "#case-" (number) } {
            (figure.unwrap_or_default()) @for remark in remarks { small { (remark) } }
        }
    }
}

fn case(number: usize, row: &CaseRow) -> Markup {
    let (lines, sides) = (row.lines(), [&row.before, &row.now]);
    let count = row.now.as_ref().map_or(0, |now| now.devices.len());
    html! {
        details.case open[row.standing() == Standing::Failed] {
            summary {
                b class=(class(row)) { (row.standing()) } " " code { (one_line(&row.name)) }
                " " span.note { (row.summary().unwrap_or_default()) }
            }
            // A link to what is inside opens the case.
            div id={ "case-" (number) } {
                @if !lines.is_empty() { pre { (lines.join("\n")) } }
                @for position in 0..count {
                    (chart(row, position, sides.map(|side| side.as_ref()?.devices.get(position))))
                }
            }
        }
    }
}

/// `sides` has the baseline's figures, then today's.
fn chart(row: &CaseRow, position: usize, sides: [Option<&Figures>; 2]) -> Markup {
    let Some(device) = sides[1] else { return html! {} };
    let steps = sides.map(|side| {
        let steps = side.into_iter().flat_map(|figures| figures.timeline.split_whitespace());
        steps.filter_map(|step| step.parse::<u32>().ok()).map(f64::from).collect::<Vec<_>>()
    });
    let mib = |size: Bytes| size.0 as f64 / Bytes::mib(1).0 as f64;
    let room = device.reserved.0 + device.headroom.0;
    let short = row.shortfall.filter(|it| it.0 == position).map(|(_, short)| short);
    let most = steps.iter().flatten().copied().fold(1.0, f64::max);
    let most = most.max(short.map_or(0.0, |short| mib(room + short).min(mib(room) * 1.5)));
    // A run far below the cap gets a scale of its own.
    let top = if most < mib(room) / 3.0 { most } else { most.max(mib(room)) };
    let y = |held: f64| (HEIGHT - held.min(top) / top * HEIGHT).round();
    let longest = steps[0].len().max(steps[1].len());
    let x = |at: usize| (WIDTH * at as f64 / longest as f64).round();
    let outline = |steps: &[f64]| {
        let step = |(at, &held)| format!("V{}H{}", y(held), x(at + 1));
        format!("M0,{HEIGHT}{}V{HEIGHT}", steps.iter().enumerate().map(step).collect::<String>())
    };
    let names = ["before", "after"];
    html! {
        div.legend {
            span { (one_line(&device.name)) ": room for " (room) }
            @for (side, (name, steps)) in sides.iter().zip(names.iter().zip(&steps)) {
                @if let Some(side) = side { span {
                    i class=(name) {} (name) ", peak " (side.reserved.0)
                    @if steps.is_empty() && side.reserved.0 > Bytes::ZERO { " (no timeline was recorded)" }
                } }
            }
            @if let Some(short) = short { span { i.refused {} "refused, " (short) " short" } }
        }
        @if steps.iter().any(|steps| !steps.is_empty()) {
            svg viewBox={ "-80 -10 " (WIDTH + 90.0) " " (HEIGHT + 20.0) } role="img"
                aria-label="Memory over the run, before and after" {
                @for held in [0.0, top / 2.0, top] {
                    path.grid d={ "M0," (y(held)) "H" (WIDTH) } {}
                    text x="-8" y=(y(held) + 4.0) text-anchor="end" { (held.round()) " MiB" }
                }
                @for (name, steps) in names.iter().zip(&steps).rev().filter(|it| !it.1.is_empty()) {
                    path class=(name) d=(outline(steps)) {}
                }
                @if let Some(short) = short {
                    @let (low, high) = (y(mib(device.reserved.0)), y(mib(room + short)));
                    rect.refusal x=(x(steps[1].len()) - 24.0) width="24" y=(high) height=(low - high) {}
                }
                @if mib(room) <= top { path.cap d={ "M0," (y(mib(room))) "H" (WIDTH) } {} }
            }
        }
    }
}
