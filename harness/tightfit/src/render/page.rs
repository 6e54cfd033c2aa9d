//! The explanation as one HTML page that needs nothing else.
//!
//! Users' text reaches the page only through `maud`, which escapes it, and the script sets it only
//! as text.

use std::path::Path;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use tightfit_model::{Bytes, Kind};

use super::timeline::{Timeline, timelines};
use crate::judge::explain::allocations_at_peak;
use crate::outcome::{Allocation, DeviceUse, FrameworkUse, Outcome};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const MOST_ROWS: usize = 50;

/// A whole page round `body`, with the common styles and then `style`.
pub fn document(title: &str, style: &'static str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "tightfit: " (title) }
                style { (PreEscaped(include_str!("page.css"))) (PreEscaped(style)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub fn page(trace: &Path, outcome: &Outcome) -> Result<String> {
    let (timelines, peaks) = (timelines(trace)?, allocations_at_peak(trace)?);
    let title = format!("{} on {}", outcome.verdict, outcome.device_names());
    let devices = outcome.devices.iter().enumerate().map(|(position, device)| {
        let several = outcome.devices.len() > 1;
        (several.then(|| format!(" on device {position}, {}", device.name)), device)
    });
    let devices: Vec<_> = devices.zip(timelines.iter().zip(&peaks)).collect();
    let body = html! {
        (heading(outcome))
        @for ((name, _), (timeline, _)) in &devices { (chart(name.as_deref(), timeline)?) }
        @for ((name, device), _) in &devices {
            @if let Some(framework) = &device.framework { (split(name.as_deref(), framework)) }
        }
        @for ((name, device), (_, peak)) in &devices { (table(name.as_deref(), device, peak)) }
        section {
            h2 { "Report" }
            pre { (outcome) }
            @if !outcome.explanation.call_stack.is_empty() {
                details {
                    summary { "The refused call's whole stack" }
                    pre { (outcome.explanation.call_stack.join("\n")) }
                }
            }
        }
        script { (PreEscaped(include_str!("page.js"))) }
    };
    Ok(document(&title, "", &body))
}

fn heading(outcome: &Outcome) -> Markup {
    let (_, explanation) = outcome.headline();
    html! {
        header {
            h1 {
                span.verdict.pass[outcome.passes()] { (outcome.verdict) }
                " on " (outcome.device_names()) " " small { "(" (outcome.ran_on) ")" }
            }
            @if let Some(need) = outcome.describe_need() { p.need { strong { "Needs " (need) } } }
            @for cause in explanation.cause.iter().chain(&explanation.other_causes) {
                p.cause {
                    strong { "Cause: " (cause.text) }
                    @if let Some(detail) = &cause.detail { br; (detail) }
                }
            }
        }
    }
}

fn chart(device: Option<&str>, timeline: &Timeline) -> Result<Markup> {
    let kinds = Kind::ALL.map(Kind::name).join(" ");
    Ok(html! {
        section {
            h2 { "Memory over time" (device.unwrap_or_default()) }
            figure data-kinds=(kinds) data-timeline=(serde_json::to_string(timeline)?) {
                noscript { "The chart needs JavaScript." }
            }
            p.note {
                "Each step is one change of the device's memory. Point at it, or use the arrow keys."
                @if timeline.changes > timeline.samples.len() as u64 {
                    " " (timeline.changes) " changes are thinned to " (timeline.samples.len())
                    ", keeping the highest and lowest of every stretch."
                }
                @if timeline.unmarked_refusals > 0 {
                    " " (timeline.unmarked_refusals) " refusals before the last are not marked."
                }
            }
        }
    })
}

fn split(device: Option<&str>, framework: &FrameworkUse) -> Markup {
    html! {
        section {
            h2 { (framework.name) "'s memory by use" (device.unwrap_or_default()) }
            table {
                thead { tr { th.number { "Size" } th { "Use" } th { "Share" } } }
                tbody {
                    @for part in &framework.parts { tr {
                        td.number { (Bytes(part.bytes)) }
                        td { (part.name) }
                        td { meter value=(part.bytes) max=(framework.bytes()) {} }
                    } }
                }
            }
        }
    }
}

fn table(name: Option<&str>, device: &DeviceUse, peak: &[Allocation]) -> Markup {
    let (shown, rest) = peak.split_at(peak.len().min(MOST_ROWS));
    let several_programs = peak.iter().any(|row| row.program != peak[0].program);
    let share =
        |bytes: u64| format!("{:.1}%", 100.0 * bytes as f64 / device.peak_bytes.max(1) as f64);
    html! {
        section {
            h2 { "Live at the peak of " (Bytes(device.peak_bytes)) (name.unwrap_or_default()) }
            table {
                thead { tr {
                    th.number { "Size" } th.number { "Share" } th { "Kind" } th.number { "Count" }
                    th { "Taken by" } th { "From" }
                } }
                tbody {
                    @for row in shown { tr {
                        td.number { (Bytes(row.bytes)) }
                        td.number { (share(row.bytes)) }
                        td.kind { i class=(row.kind) {} (row.kind) }
                        td.number { @if row.count > 0 { (row.count) } }
                        td {
                            @match &row.call {
                                Some(call) => code { (call) },
                                None => span.note { (unasked(&row.kind)) },
                            }
                            @if several_programs { " in " (row.program) }
                        }
                        td { (stack(&row.call_stack)) }
                    } }
                    @if !rest.is_empty() {
                        @let bytes = rest.iter().map(|row| row.bytes).sum();
                        tr {
                            td.number { (Bytes(bytes)) } td.number { (share(bytes)) }
                            td.note colspan="4" { (rest.len()) " smaller places" }
                        }
                    }
                }
            }
        }
    }
}

fn unasked(kind: &str) -> &'static str {
    match Kind::ALL.into_iter().find(|it| it.name() == kind) {
        Some(Kind::Stacks) => "the driver, for the default frame",
        Some(Kind::Pools | Kind::Graphs) => "reserved and not in use",
        Some(Kind::Context | Kind::Runtime) => "the driver",
        _ => "rounding to whole pages",
    }
}

fn stack(call_stack: &[String]) -> Markup {
    html! {
        @match call_stack {
            [] => {},
            [only] => code { (only) },
            [first, callers @ ..] => details {
                summary { code { (first) } }
                @for caller in callers { div { code { (caller) } } }
            },
        }
    }
}
