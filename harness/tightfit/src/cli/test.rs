//! `tightfit test`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser};
use libtest_mimic::Arguments;

use crate::testing::{TAKE_A_VALUE, trials};

#[derive(Args)]
pub struct Test {
    /// Scenario files or folders [default: scenarios], a filter on names, and libtest's flags,
    /// such as --list, --exact and --skip
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "PATH|FILTER|FLAG")]
    words: Vec<String>,
}

impl Test {
    pub fn execute(self) -> Result<ExitCode> {
        let (mut paths, mut flags) = (Vec::<PathBuf>::new(), vec!["tightfit test".to_owned()]);
        for word in self.words.into_iter().filter(|word| word != "--") {
            let is_value = flags
                .last()
                .is_some_and(|flag| flag == "--skip" || TAKE_A_VALUE.contains(&flag.as_str()));
            let path = Path::new(&word);
            // A mistyped path must not pass as a filter that matches nothing.
            let is_path = path.exists()
                || path.is_absolute()
                || [".yaml", ".yml", "/"].iter().any(|ending| word.ends_with(ending));
            if is_path && !is_value { paths.push(word.into()) } else { flags.push(word) }
        }
        if paths.is_empty() {
            paths.push("scenarios".into());
        }
        trials::test(&paths, &Arguments::parse_from(flags))
    }
}
