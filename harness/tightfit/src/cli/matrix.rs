//! `tightfit matrix`.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;
use tightfit_model::Bytes;

use super::Exit;
use super::search::{Answer, Named, each_case};
use super::subject::Subject;
use crate::device::{Profile, catalogue};
use crate::outcome::{RanOn, Verdict};
use crate::plan::Setting;
use crate::scenario::Case;
use crate::search::matrix::{self, Row};
use crate::size::Size;
use crate::{files, quote, suggest};

#[derive(Args)]
#[command(mut_arg("device", |flag| flag.value_delimiter(',').help(
    "Names from `tightfit devices`, or device files, one row each [default: the whole catalogue]"
)))]
pub struct Matrix {
    #[command(flatten)]
    subject: Subject,
    /// Add the devices of these families, as `tightfit devices` lists them
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    family: Vec<String>,
    /// Write each device's outcome there as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a table of supported GPUs there
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

#[derive(Serialize)]
struct Table {
    rows: Vec<Row>,
}

impl Matrix {
    pub fn execute(self) -> Result<Exit> {
        let (devices, cases) = (self.devices()?, self.cases()?);
        let outputs = [&self.json, &self.markdown];
        let answers = each_case("matrix", &self.subject, cases, &outputs, |runner| {
            let machines = self.machines(&runner.case.plan.setting, &devices)?;
            let rows = matrix::survey(runner, &machines)?;
            let exit = rows.iter().map(|row| row.outcome.verdict.into()).max();
            Ok(Answer {
                text: for_terminal(&rows)?,
                exit: exit.unwrap_or(Exit::Pass),
                value: Table { rows },
            })
        })?;
        if let Some(path) = self.markdown.as_ref().filter(|_| !answers.found.is_empty()) {
            files::write_whole(path, as_markdown(&answers.found)?.as_bytes())?;
        }
        answers.write(self.json.as_deref())
    }

    /// In the order given, and each once.
    fn devices(&self) -> Result<Vec<Profile>> {
        let flags = &self.subject.machine;
        let named = flags.device.iter().map(Profile::named);
        let mut chosen = named.collect::<Result<Vec<_>>>()?;
        if chosen.is_empty() && self.family.is_empty() {
            chosen = catalogue::all();
        }
        for typed in &self.family {
            chosen.extend(family(typed)?);
        }
        let mut devices = Vec::new();
        for profile in chosen {
            let profile = profile.with(flags.changes())?;
            if !devices.contains(&profile) {
                devices.push(profile);
            }
        }
        Ok(devices)
    }

    /// Cases that differ only in their devices come to one.
    fn cases(&self) -> Result<Vec<Case>> {
        let mut subject = self.subject.clone();
        (subject.machine.device, subject.machine.held) = (Vec::new(), None);
        if subject.scenario.is_none() {
            // A command needs some device to become a case.
            subject.machine.memory = Some(Size(Bytes::gib(1)));
        }
        let (mut cases, mut seen) = (subject.cases()?, HashSet::new());
        cases.retain(|case| {
            let mut plan = case.plan.clone();
            let count = std::mem::take(&mut plan.setting.devices).len();
            plan.look_for = Default::default();
            seen.insert(format!("{count} {plan:?}"))
        });
        Ok(cases)
    }

    /// For each device, the case's machine with that device in every slot.
    fn machines(&self, own: &Setting, devices: &[Profile]) -> Result<Vec<Setting>> {
        let machine = |profile: &Profile| {
            let mut machine =
                Setting { devices: vec![profile.clone(); own.devices.len()], ..own.clone() };
            self.subject.machine.held.into_iter().for_each(|held| machine.hold(held));
            machine
        };
        let machines: Vec<Setting> = devices.iter().map(machine).collect();
        // A neighbour may fill a small device. One that none could hold is a slip of the unit.
        let largest = machines.iter().max_by_key(|machine| machine.devices[0].device.total);
        largest
            .filter(|_| self.subject.machine.held.is_some())
            .map_or(Ok(()), Setting::check_as_typed)?;
        Ok(machines)
    }
}

fn family(typed: &str) -> Result<Vec<Profile>> {
    let (all, wanted) = (catalogue::all(), suggest::fold(typed));
    let is_member = |profile: &&Profile| {
        profile.spec.family.as_deref().is_some_and(|name| suggest::fold(name) == wanted)
    };
    let members: Vec<Profile> = all.iter().filter(is_member).cloned().collect();
    if members.is_empty() {
        let known: BTreeSet<&str> =
            all.iter().filter_map(|profile| profile.spec.family.as_deref()).collect();
        bail!("unknown family `{typed}`; the families are {}", Vec::from_iter(known).join(", "));
    }
    Ok(members)
}

fn memory(row: &Row) -> Bytes {
    Bytes(row.outcome.devices[0].memory_bytes)
}

/// Only a clean pass has any.
fn headroom(row: &Row) -> String {
    match row.outcome.verdict {
        Verdict::Fits => Bytes(row.outcome.headroom_bytes).to_string(),
        _ => "-".into(),
    }
}

fn obtained(row: &Row) -> String {
    match row.outcome.recorded_on {
        Some(on) => format!("replayed, recorded {}", RanOn::from(on)),
        None => format!("live, {}", row.outcome.ran_on),
    }
}

/// What a reader of the row must know, beyond its verdict.
fn remarks(row: &Row) -> Vec<String> {
    let refusal = row
        .outcome
        .refusal
        .iter()
        .map(|first| format!("refused {} for {}", first.signature(), first.wanted));
    refusal.chain(row.outcome.notes.texts()).collect()
}

/// The remarks of all rows, each once, and every row's numbers among them.
fn footnotes(rows: &[Row], of: impl Fn(&Row) -> Vec<String>) -> (Vec<String>, Vec<String>) {
    let mut notes = Vec::new();
    let mut number = |text: String| {
        let known = notes.iter().position(|note| *note == text);
        notes.extend(known.is_none().then_some(text));
        known.map_or(notes.len(), |position| position + 1).to_string()
    };
    let marks = rows
        .iter()
        .map(|row| of(row).into_iter().map(&mut number).collect::<Vec<_>>().join(", "))
        .collect();
    (notes, marks)
}

fn for_terminal(rows: &[Row]) -> Result<String> {
    let (notes, marks) = footnotes(rows, |row| {
        let why = row.live_because.iter().map(|why| format!("run live: {why}"));
        let said = row.last_words.iter().map(|words| format!("it said: {words}"));
        remarks(row).into_iter().chain(said).chain(why).collect()
    });
    let width = rows.iter().map(|row| row.device.chars().count()).fold("device".len(), usize::max);
    let line = |[device, memory, verdict, headroom, obtained, notes]: [&str; 6]| {
        let line = format!(
            "{device:<width$}  {memory:>10}  {verdict:<13}  {headroom:>10}  {obtained:<29}  {notes}"
        );
        format!("{}\n", line.trim_end())
    };
    let mut text = line(["device", "memory", "verdict", "headroom", "obtained", "notes"]);
    for (row, marks) in rows.iter().zip(&marks) {
        let (memory, verdict) = (memory(row).to_string(), row.outcome.verdict.to_string());
        text += &line([&row.device, &memory, &verdict, &headroom(row), &obtained(row), marks]);
    }
    let fitting = rows.iter().filter(|row| row.outcome.verdict == Verdict::Fits).count();
    let live = rows.iter().filter(|row| row.replayed_from.is_none()).count();
    writeln!(
        text,
        "\ntightfit: fits on {fitting} of {}; {live} live, {} replayed",
        rows.len(),
        rows.len() - live
    )?;
    for (number, note) in (1..).zip(notes) {
        writeln!(text, "{number:>4}  {note}")?;
    }
    Ok(text)
}

fn as_markdown(tables: &[Named<Table>]) -> Result<String> {
    let mut text = String::new();
    for Named { case, value: Table { rows } } in tables {
        if tables.len() > 1 {
            writeln!(
                text,
                "{}### {}\n",
                if text.is_empty() { "" } else { "\n" },
                quote::code(case)
            )?;
        }
        let (notes, marks) = footnotes(rows, remarks);
        text +=
            "| GPU | Memory | Verdict | Headroom | Obtained | Notes |\n|---|--:|---|--:|---|---|\n";
        for (row, marks) in rows.iter().zip(marks) {
            let (device, verdict) = (quote::cell(&row.device), row.outcome.verdict);
            writeln!(
                text,
                "| {device} | {} | {verdict} | {} | {} | {marks} |",
                memory(row),
                headroom(row),
                obtained(row)
            )?;
        }
        text.extend((!notes.is_empty()).then_some('\n'));
        for (number, note) in (1..).zip(notes) {
            writeln!(text, "{number}. {}", quote::code(&note))?;
        }
    }
    Ok(text)
}
