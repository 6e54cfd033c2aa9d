//! Standard input, kept for a command that runs a program many times.
//!
//! None of it is consumed, since it may be the rest of the script that started us.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pipe::{SpliceFlags, tee};

use crate::host::memory_file::memory_file;

/// How long a pipe gets to show its first byte, and then to end.
const PATIENCE: [Timespec; 2] =
    [Timespec { tv_sec: 0, tv_nsec: 100_000_000 }, Timespec { tv_sec: 2, tv_nsec: 0 }];

const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// A copy of what is waiting there, if anything is.
pub fn keep() -> Result<Option<File>> {
    keep_within(PATIENCE)
}

/// As [`keep`], for a run that may never be repeated. It hardly waits, and does not copy a file.
pub fn keep_if_ready() -> Option<File> {
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    if input.metadata().ok()?.is_file() && input.stream_position().ok()? == 0 {
        return Some(input);
    }
    keep_within([GLANCE, PATIENCE[0]]).ok()?
}

fn keep_within(patience: [Timespec; 2]) -> Result<Option<File>> {
    let Ok(mut input) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
        return Ok(None);
    };
    let (kind, mut copy) = (input.metadata()?.file_type(), memory_file("input", &[])?);
    let has = |wanted, patience| {
        let mut watched = [PollFd::new(&input, wanted)];
        poll(&mut watched, Some(&patience)).map(|_| watched[0].revents().contains(wanted))
    };
    if kind.is_file() {
        let start = input.stream_position()?;
        io::copy(&mut input, &mut copy)?;
        input.seek(io::SeekFrom::Start(start))?;
    } else if kind.is_fifo() && has(PollFlags::IN, patience[0])? {
        ensure!(
            has(PollFlags::HUP, patience[1])?,
            "each run needs the whole of standard input, and the pipe has not ended; redirect it from a file, or from /dev/null"
        );
        let (reader, writer) = io::pipe()?;
        let length = tee(&input, &writer, usize::MAX >> 1, SpliceFlags::NONBLOCK)?;
        io::copy(&mut reader.take(length as u64), &mut copy)?;
    } else {
        return Ok(None);
    }
    Ok(Some(copy))
}
