//! Turning a call stack's addresses into names, and its modules' paths into bare file names.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use tightfit_model::Caller;

use super::guard;
use crate::trace::call_stack::{is_system_module, is_system_source, join_symbol, readable};

pub struct Symbols {
    /// Where a module's relative path starts. `None` when no name is to be looked up.
    folder: Option<PathBuf>,
    /// The run's own folder.
    run: PathBuf,
    modules: HashMap<String, Option<Loader>>,
    known: HashMap<Caller, Vec<String>>,
}

impl Symbols {
    /// Opens no module.
    pub fn none() -> Self {
        Self { folder: None, run: PathBuf::new(), modules: HashMap::new(), known: HashMap::new() }
    }

    /// For a program that started in `folder`.
    pub fn of_program_in(folder: PathBuf, run: PathBuf) -> Self {
        Self { folder: Some(folder), run, ..Self::none() }
    }

    /// One address becomes several callers where functions were inlined.
    pub fn name(&mut self, stack: &[Caller]) -> Vec<Caller> {
        let mut named = Vec::new();
        for caller in stack {
            let bare = Caller { module: file_name(&caller.module).into(), ..caller.clone() };
            match self.look_up(caller) {
                [] => named.push(bare),
                symbols => named.extend(
                    symbols.iter().map(|it| Caller { symbol: Some(it.clone()), ..bare.clone() }),
                ),
            }
        }
        named
    }

    fn look_up(&mut self, caller: &Caller) -> &[String] {
        let Some(folder) =
            self.folder.as_ref().filter(|_| !is_system_module(file_name(&caller.module)))
        else {
            return &[];
        };
        self.known.entry(caller.clone()).or_insert_with(|| {
            let module = self.modules.entry(caller.module.clone());
            let file = || guard::code_at(&folder.join(&caller.module), &self.run);
            let loader = module.or_insert_with(|| Loader::new(file()).ok());
            // A return address lies after the call, and may belong to the next line or function.
            let call = caller.offset.saturating_sub(1);
            loader.as_ref().map(|loader| symbols_at(loader, call)).unwrap_or_default()
        })
    }
}

/// Innermost first.
fn symbols_at(loader: &Loader, address: u64) -> Vec<String> {
    let mut found: Vec<(Option<String>, Option<&str>, Option<u32>)> = Vec::new();
    if let Ok(mut frames) = loader.find_frames(address) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.and_then(|name| name.raw_name().ok().map(Cow::into_owned));
            let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
            found.push((name, file, line));
        }
    }
    // Line tables alone leave a name unqualified, so the symbol table names the outermost.
    let (name, file, line) = found.pop().unwrap_or_default();
    found.retain(|(_, file, _)| !file.is_some_and(is_system_source));
    found.push((loader.find_symbol(address).map(str::to_owned).or(name), file, line));
    let symbol = |(name, file, line): (Option<String>, Option<&str>, _)| {
        let function = Some(readable(&name?)).filter(|function| !function.is_empty())?;
        Some(join_symbol(&function, file.map(file_name), line))
    };
    found.into_iter().filter_map(symbol).collect()
}

fn file_name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
