//! Reading a program's output in bounded memory, however much it prints.

use std::io::{ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use memchr::{memchr, memmem, memrchr};

/// How much of the end is kept. It is also the longest text that can be looked for.
pub const TAIL: usize = 4096;

/// What was kept of one stream.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    /// Each text looked for, with the first line that holds it.
    pub found: Vec<(String, Option<String>)>,
    /// Tells whether two runs printed the same.
    pub digest: crc32fast::Hasher,
    tail: Vec<u8>,
    /// The positions in `found` whose lines have not ended yet.
    unfinished: Vec<usize>,
}

impl Stream {
    pub fn line_with(&self, text: &str) -> Option<&str> {
        self.found.iter().find(|(wanted, _)| wanted == text)?.1.as_deref()
    }

    pub fn tail(&self) -> String {
        String::from_utf8_lossy(&self.tail).into_owned()
    }

    fn read(&mut self, chunk: &[u8]) {
        self.digest.update(chunk);
        self.tail.extend_from_slice(chunk);
        let unfinished = std::mem::take(&mut self.unfinished);
        for (position, (text, line)) in self.found.iter_mut().enumerate() {
            if (line.is_none() || unfinished.contains(&position))
                && let Some(at) = memmem::find(&self.tail, text.as_bytes())
            {
                let start = memrchr(b'\n', &self.tail[..at]).map_or(0, |newline| newline + 1);
                let after = at + text.trim_end().len();
                let end = memchr(b'\n', &self.tail[after..]).map(|newline| after + newline);
                if end.is_none() {
                    self.unfinished.push(position);
                }
                let whole = &self.tail[start.max(at.saturating_sub(TAIL / 8))
                    ..end.unwrap_or(self.tail.len()).min(after + TAIL / 8)];
                *line = Some(String::from_utf8_lossy(whole).trim_end().to_owned());
            }
        }
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }
}

/// A thread that reads one pipe to its end.
pub struct PipeReader {
    stream: Arc<Mutex<Stream>>,
    thread: JoinHandle<()>,
}

impl PipeReader {
    pub fn start(
        mut pipe: impl Read + Send + 'static,
        texts: Vec<String>,
        mut echo: Box<dyn Write + Send>,
    ) -> Self {
        let found = texts.into_iter().map(|text| (text, None)).collect();
        let stream = Arc::new(Mutex::new(Stream { found, ..Stream::default() }));
        let shared = stream.clone();
        let thread = thread::spawn(move || {
            let mut chunk = vec![0; 64 << 10];
            loop {
                match pipe.read(&mut chunk) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => return,
                    Ok(length) => {
                        shared.lock().expect("readers do not panic").read(&chunk[..length]);
                        // A closed pipe of ours is no reason for the program to fail.
                        let _ = echo.write_all(&chunk[..length]).and_then(|()| echo.flush());
                    }
                }
            }
        });
        Self { stream, thread }
    }

    pub fn so_far(&self) -> Stream {
        self.stream.lock().expect("readers do not panic").clone()
    }

    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_is_the_same_however_the_output_is_cut() {
        let output =
            [&"noise\n".repeat(2000), "a: Falling back to CPU now\r\n", "b: Falling back to CPU\n"]
                .concat();
        for size in [1, 7, 100, 5000, 100_000] {
            let mut stream = Stream {
                found: vec![("back to CPU".into(), None), ("absent".into(), None)],
                ..Stream::default()
            };
            for chunk in output.as_bytes().chunks(size) {
                stream.read(chunk);
            }
            assert_eq!(
                stream.line_with("back to CPU"),
                Some("a: Falling back to CPU now"),
                "{size}"
            );
            assert_eq!(stream.line_with("absent"), None);
            assert_eq!(stream.tail.len(), TAIL);
        }
    }
}
