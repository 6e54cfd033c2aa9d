//! Merging the processes' journals into one trace, in the order of their sequence numbers.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tightfit_model::wire::Wire;
use tightfit_model::{Api, Event, Note, ProcessId, Record};
use tightfit_protocol::files::{EXITED, JOURNAL_HEADER_SIZE, JOURNALS, REAPED};

use super::look_ups::LookUps;
use super::symbols::Symbols;
use crate::trace::{Ending, Header, ProcessStatus, Writer};

const FIRST_READ: u64 = 512;
const LARGEST_READ: u64 = 64 << 10;

/// Holds no descriptor, since a run can have more processes than we may open files.
struct Journal {
    path: PathBuf,
    process: ProcessId,
    pid: Option<u32>,
    exit: Option<i32>,
    unread: std::ops::Range<u64>,
    buffer: Vec<u8>,
    consumed: usize,
    next: Option<Event>,
    look_ups: LookUps,
}

impl Journal {
    /// `None` for a process that died before it had a header.
    fn open(path: PathBuf) -> Option<Self> {
        let process = ProcessId(path.file_name()?.to_str()?.parse().ok()?);
        let mut words = [[0; 8]; 2];
        File::open(&path).ok()?.read_exact_at(words.as_flattened_mut(), 0).ok()?;
        let [length, exit] = words.map(u64::from_ne_bytes);
        let start = JOURNAL_HEADER_SIZE as u64;
        let exit = exit.checked_sub(EXITED).map(|status| status as i32);
        Some(Self {
            path,
            process,
            pid: None,
            exit,
            unread: start..start.saturating_add(length),
            buffer: Vec::new(),
            consumed: 0,
            next: None,
            look_ups: LookUps::default(),
        })
    }

    /// `None` if the process only looked at the device.
    fn api_at_work(mut self) -> io::Result<Option<Api>> {
        let mut own = None;
        while self.advance()?.is_some() {
            match self.next.take() {
                Some(Event::Start { api, .. }) => own = Some(api),
                Some(Event::Note { note: Note::Read { .. }, .. }) => {}
                Some(Event::Request { .. } | Event::Note { .. }) => return Ok(own),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Reads an event into `next`, and returns its sequence number.
    fn advance(&mut self) -> io::Result<Option<u64>> {
        loop {
            let mut rest = &self.buffer[self.consumed..];
            if let Some((sequence, event)) = Wire::take(&mut rest) {
                (self.consumed, self.next) = (self.buffer.len() - rest.len(), Some(event));
                return Ok(Some(sequence));
            }
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            let kept = self.buffer.len();
            if self.unread.is_empty() {
                self.buffer = Vec::new();
                return if kept == 0 {
                    Ok(None)
                } else {
                    Err(io::Error::other("the program overwrote its journal"))
                };
            }
            let length = self
                .unread
                .start
                .clamp(FIRST_READ, LARGEST_READ)
                .min(self.unread.end - self.unread.start);
            self.buffer.resize(kept + length as usize, 0);
            File::open(&self.path)?.read_exact_at(&mut self.buffer[kept..], self.unread.start)?;
            self.unread.start += length;
        }
    }
}

/// How the processes ended that the run's own programs waited for.
fn reaped(folder: &Path) -> HashMap<u32, ProcessStatus> {
    let records = fs::read(folder.join(REAPED)).unwrap_or_default();
    let pairs = records.as_chunks::<4>().0.as_chunks::<2>().0.iter();
    pairs
        .map(|&[pid, raw]| {
            (u32::from_ne_bytes(pid), ProcessStatus::of_wait(i32::from_ne_bytes(raw)))
        })
        .collect()
}

/// The APIs through which the programs did more than look at the device, each once. `None` if they
/// did not even look.
pub fn apis_at_work(folder: &Path) -> Option<Vec<Api>> {
    let mut apis = None;
    for entry in fs::read_dir(folder.join(JOURNALS)).into_iter().flatten().flatten() {
        let apis: &mut Vec<Api> = apis.get_or_insert_default();
        // A journal that cannot be read is taken for CUDA's, so that made-up results are not kept.
        let api = Journal::open(entry.path()).map_or(Ok(Some(Api::Cuda)), Journal::api_at_work);
        if let Some(api) = api.unwrap_or(Some(Api::Cuda))
            && api != Api::Nvml
            && !apis.contains(&api)
        {
            apis.push(api);
        }
    }
    apis
}

pub fn merge_journals(
    folder: &Path,
    header: &Header,
    mut ending: Ending,
    mut symbols: Symbols,
    trace: &Path,
) -> Result<()> {
    let reaped = reaped(folder);
    let mut merge = || -> io::Result<()> {
        let mut journals: Vec<Journal> = fs::read_dir(folder.join(JOURNALS))?
            .flatten()
            .filter_map(|entry| Journal::open(entry.path()))
            .collect();
        // The first process shares its numbers with the event that follows, and must come before it.
        journals.sort_by_key(|journal| journal.process);
        let mut queue = BinaryHeap::new();
        for (position, journal) in journals.iter_mut().enumerate() {
            if let Some(sequence) = journal.advance()? {
                queue.push(Reverse((sequence, position)));
            }
        }
        let mut writer = Writer::create(trace, header)?;
        while let Some(Reverse((_, position))) = queue.pop() {
            let journal = &mut journals[position];
            if let Some(mut event) = journal.next.take().and_then(|it| journal.look_ups.follow(it))
            {
                if let Event::Start { pid, .. } = event {
                    journal.pid = Some(pid);
                    if let Some(&status) = reaped.get(&pid) {
                        ending.processes.entry(pid).or_insert(status);
                    }
                }
                if let Event::Site { site } = &mut event {
                    site.stack = symbols.name(&site.stack);
                }
                writer.write(&Record { process: journal.process, event })?;
            }
            if let Some(sequence) = journal.advance()? {
                queue.push(Reverse((sequence, position)));
                continue;
            }
            let waited_for = journal.pid.and_then(|pid| ending.processes.get(&pid).copied());
            let status = waited_for.or(journal.exit.map(ProcessStatus::Exited));
            // A process that was stopped may have been in the middle of its look-ups.
            let refusal = match status == Some(ProcessStatus::Stopped) || ending.timed_out {
                true => None,
                false => journal.look_ups.refusal(status.is_some_and(|it| !it.is_failure())),
            };
            let exit = journal.exit.map(|status| Event::Exit { status });
            for event in refusal.into_iter().chain(exit) {
                writer.write(&Record { process: journal.process, event })?;
            }
        }
        writer.finish(&ending)
    };
    merge().with_context(|| format!("cannot write the trace {}", trace.display()))
}
