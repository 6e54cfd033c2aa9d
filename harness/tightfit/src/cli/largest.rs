//! `tightfit largest`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Exit;
use super::cards::Cards;
use super::jobs::Jobs;
use super::search::{SearchResult, each_case};
use crate::commands::largest::{self, CardRow, as_markdown, for_terminal};
use crate::scenario::{Case, Choice};
use crate::text::files;

#[derive(Args)]
#[command(mut_arg("device", |flag| flag.value_delimiter(',').help(
    "Names from `tightfit devices`, or device files, one row each [default: the scenario's]"
)))]
pub struct LargestFlags {
    #[command(flatten)]
    cards: Cards,
    /// The whole number to search, which the command or the scenario has as {{NAME}}
    #[arg(long, value_name = "NAME=LOW..HIGH", value_parser = parse)]
    vary: Parameter,
    #[command(flatten)]
    jobs: Jobs,
    /// Write each device's answer and runs there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a table of cards by values there
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write a page there, with a chart of memory against the value
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone)]
struct Parameter {
    name: String,
    values: RangeInclusive<u64>,
}

fn parse(text: &str) -> Result<Parameter, &'static str> {
    let read = || {
        let (name, range) = text.split_once('=')?;
        let (low, high) = range.split_once("..")?;
        let values = low.trim().parse().ok()?..=high.trim_start_matches('=').trim().parse().ok()?;
        Some(Parameter { name: name.trim().into(), values })
    };
    let varied = read().ok_or("write a name and two whole numbers, like `po2=14..22`")?;
    match varied.name.as_str() {
        _ if varied.values.is_empty() => Err("the lower number comes first"),
        "device" => Err("name the devices with --device"),
        _ => Ok(varied),
    }
}

impl LargestFlags {
    pub fn execute(self) -> Result<Exit> {
        let Parameter { name, values } = &self.vary;
        let (subject, low, high) = (&self.cards.subject, *values.start(), *values.end());
        ensure!(
            self.cards.are_named() || subject.scenario.is_some(),
            "name the cards with --device or --family; `tightfit devices` lists them"
        );
        let devices = self.cards.are_named().then(|| self.cards.devices()).transpose()?;
        let cases = self.cases(low)?;
        let names = Vec::from_iter(cases.iter().map(|case| case.name.clone()));
        let outputs = [&self.json, &self.markdown, &self.html];
        let jobs = self.jobs.with_width(devices.as_ref().map(Vec::len));
        let searches = each_case("largest", subject, jobs, cases, &outputs, |repeater| {
            let (case, own) = (&repeater.case, &repeater.case.plan.target);
            let machines = match &devices {
                Some(devices) => subject.machine.one_for_each(own, devices)?,
                None => vec![own.clone()],
            };
            let position = names.iter().position(|name| *name == case.name).unwrap_or(0);
            let case_for = |value| {
                self.cases(value)?.into_iter().nth(position).context("the scenario has changed")
            };
            let rows = largest::search(&repeater, &machines, values.clone(), case_for)?;
            let exit = match rows.iter().any(|row| row.largest.is_some()) {
                _ if rows.iter().any(CardRow::is_in_doubt) => Exit::Inconclusive,
                true => Exit::Pass,
                false => Exit::Fail,
            };
            let value = largest::Largest { name: name.clone(), low, high, rows };
            Ok(SearchResult { text: for_terminal(&value)?, exit, value })
        })?;
        if let Some(path) = self.markdown.as_ref().filter(|_| !searches.found.is_empty()) {
            files::write_whole(path, as_markdown(&searches.found)?.as_bytes())?;
        }
        if let Some(path) = self.html.as_ref().filter(|_| !searches.found.is_empty()) {
            files::write_whole(path, largest::page(&searches.found).as_bytes())?;
        }
        searches.write(self.json.as_deref())
    }

    fn cases(&self, value: u64) -> Result<Vec<Case>> {
        let mut cards = self.cards.clone();
        cards.subject.varied = Some((self.vary.name.clone(), value.to_string()));
        let mut cases = if cards.are_named() { cards.cases()? } else { cards.subject.cases()? };
        for case in &mut cases {
            // As in `fit`, what a scenario expects of one size says nothing of the others.
            case.expect = Default::default();
            let had_choices = !case.choices.is_empty();
            case.choices.retain(|choice| matches!(choice, Choice::Live(_)));
            ensure!(
                !had_choices || !case.choices.is_empty(),
                "`largest` must run the program, and the scenario only replays a trace; add --on"
            );
        }
        Ok(cases)
    }
}
