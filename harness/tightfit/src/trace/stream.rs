//! The trace file: a first line, then chunks that each start with their length.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tightfit_model::Record;
use tightfit_model::wire::Wire;

use super::{Ending, Header};
use crate::text::files::TRACE_MAGIC as MAGIC;

/// A version only adds tags and header fields, so one reader takes all that came before.
const VERSION: u32 = 3;
const LARGEST_CHUNK: u64 = 16 << 20;

pub struct Writer {
    file: BufWriter<File>,
    checksum: crc32fast::Hasher,
    chunk: Vec<u8>,
    length: Vec<u8>,
}

impl Writer {
    pub fn create(path: &Path, header: &Header) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        writeln!(file, "{MAGIC}{VERSION}")?;
        let mut writer = Self {
            file,
            checksum: Default::default(),
            chunk: serde_json::to_vec(header)?,
            length: Vec::new(),
        };
        writer.end_chunk()?;
        Ok(writer)
    }

    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        record.put(&mut self.chunk);
        self.end_chunk()
    }

    pub fn finish(mut self, ending: &Ending) -> io::Result<()> {
        self.end_chunk()?;
        self.chunk = serde_json::to_vec(ending)?;
        self.end_chunk()?;
        self.chunk = self.checksum.clone().finalize().to_le_bytes().into();
        self.end_chunk()?;
        self.file.flush()
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        self.length.clear();
        (self.chunk.len() as u64).put(&mut self.length);
        self.checksum.update(&self.chunk);
        self.file.write_all(&self.length)?;
        self.file.write_all(&self.chunk)?;
        self.chunk.clear();
        Ok(())
    }
}

pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    checksum: crc32fast::Hasher,
    chunk: Vec<u8>,
    /// Set once the records have run out, unless the file is cut short.
    pub ending: Option<Ending>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<(Self, Header)> {
        let unreadable = || format!("cannot read {}", path.display());
        let mut file =
            BufReader::with_capacity(1 << 16, File::open(path).with_context(unreadable)?);
        let mut line = Vec::new();
        file.by_ref().take(64).read_until(b'\n', &mut line).with_context(unreadable)?;
        match String::from_utf8_lossy(&line).strip_prefix(MAGIC) {
            Some(rest) if rest.ends_with("\r\n") => {
                bail!(
                    "{} has had its line ends converted; a trace is binary, so mark it `binary` in .gitattributes",
                    path.display()
                )
            }
            Some(rest)
                if rest
                    .trim_end()
                    .parse()
                    .is_ok_and(|version| (1..=VERSION).contains(&version)) => {}
            Some(rest) if rest.ends_with('\n') => {
                bail!(
                    "{} is a version {} trace, and this tightfit reads up to version {VERSION}; upgrade it",
                    path.display(),
                    rest.trim_end()
                )
            }
            _ => bail!("{} is not a trace; `tightfit run --trace FILE` writes one", path.display()),
        }
        let mut reader = Self {
            path: path.to_owned(),
            file,
            checksum: Default::default(),
            chunk: Vec::new(),
            ending: None,
        };
        ensure!(reader.next_chunk()?, "{} is cut short before its first event", path.display());
        let mut header: Header =
            serde_json::from_slice(&reader.chunk).with_context(|| reader.damaged())?;
        header.target.check().with_context(|| reader.damaged())?;
        for (settled, recorded) in header.target.devices.iter_mut().zip(&header.constants) {
            let constants = &mut settled.device.constants;
            for (name, &value) in recorded {
                constants.set(name, value);
            }
            ensure!(constants.are_usable(), reader.damaged());
        }
        Ok((reader, header))
    }

    pub fn next(&mut self) -> Result<Option<Record>> {
        if self.ending.is_some() || !self.next_chunk()? {
            return Ok(None);
        }
        if !self.chunk.is_empty() {
            return Record::take(&mut self.chunk.as_slice())
                .with_context(|| self.damaged())
                .map(Some);
        }
        if self.next_chunk()? {
            let ending = serde_json::from_slice(&self.chunk).with_context(|| self.damaged())?;
            let checksum = self.checksum.clone().finalize().to_le_bytes();
            if self.next_chunk()? {
                ensure!(self.chunk == checksum, self.damaged());
                self.ending = Some(ending);
            }
        }
        Ok(None)
    }

    /// `false` when the file ends before the chunk does.
    fn next_chunk(&mut self) -> Result<bool> {
        let (mut prefix, mut used) = ([0; 5], 0);
        let length = loop {
            ensure!(used < prefix.len(), self.damaged());
            if !read_whole(&mut self.file, &mut prefix[used..=used])? {
                return Ok(false);
            }
            used += 1;
            if let Some(length) = u64::take(&mut &prefix[..used]) {
                break length;
            }
        };
        ensure!(length <= LARGEST_CHUNK, self.damaged());
        self.chunk.resize(length as usize, 0);
        let whole = read_whole(&mut self.file, &mut self.chunk)?;
        self.checksum.update(&self.chunk);
        Ok(whole)
    }

    pub fn damaged(&self) -> String {
        format!("{} is damaged; record it again", self.path.display())
    }
}

fn read_whole(file: &mut impl Read, into: &mut [u8]) -> io::Result<bool> {
    match file.read_exact(into) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}
