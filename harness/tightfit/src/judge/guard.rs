//! What the guard on a run's files and network did, and whether that may be why the run failed.

use crate::outcome::Verdict;
use crate::outcome::note::{NoteCode, Notes};
use crate::trace::{FileNames, GuardRecord};

const KEEP_WRITES: &str = "`--keep-writes PATH` (in a scenario, `keep_writes`)";
const ALLOW_NETWORK: &str = "`--allow-network` (in a scenario, `allow_network: true`)";

/// `verdict` is the run's verdict before any note has made it inconclusive.
pub(super) fn add_notes(guard: &GuardRecord, verdict: Verdict, notes: &mut Notes) {
    let failed = matches!(verdict, Verdict::Failed | Verdict::Timeout);
    let mend_writes = match guard.needed_none {
        true => format!("`--on cpu` or {KEEP_WRITES} lets writes through"),
        false => format!("{KEEP_WRITES} lets writes through"),
    };
    if let Some(files) = list(&guard.discarded) {
        let text = format!(
            "the run's changes to {files} were thrown away; `--keep-writes PATH` keeps them"
        );
        notes.add(NoteCode::DiscardedWrites, text);
    }
    match list(&guard.refused) {
        Some(files) if failed => notes.add(
            NoteCode::RefusedWrite,
            format!("the program may have failed because tightfit refused its writes to {files}, which it could not throw away here; {mend_writes}"),
        ),
        Some(files) => notes.add(
            NoteCode::DiscardedWrites,
            format!("tightfit refused the program's writes to {files}, which it could not throw away here; {mend_writes}"),
        ),
        None if failed && guard.refused_unseen => notes.add(
            NoteCode::RefusedWrite,
            format!("the program may have failed because tightfit refuses writes to your files here; {mend_writes}"),
        ),
        None => {}
    }
    let kept_in = "kept it from reaching other machines once it had read made-up results";
    if guard.refused_network && failed {
        let text = format!(
            "the program may have failed because tightfit {kept_in}; {ALLOW_NETWORK} lifts that"
        );
        notes.add(NoteCode::RefusedNetwork, text);
    } else if guard.refused_network {
        notes.add(
            NoteCode::Network,
            format!("the program used the network, and tightfit {kept_in}"),
        );
    }
    if guard.network_left_open {
        let text = "the program read made-up results, and could still connect to other machines, since its system calls cannot be monitored here";
        notes.add(NoteCode::Network, text);
    }
}

fn list(names: &FileNames) -> Option<String> {
    let (last, others) = names.first.split_last()?;
    Some(match (others, names.more) {
        ([], 0) => last.clone(),
        (_, 0) => format!("{} and {last}", others.join(", ")),
        (_, more) => format!("{} and {more} more", names.first.join(", ")),
    })
}
