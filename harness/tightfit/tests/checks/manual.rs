//! The manual against the command: its sessions, YAML files, flags and links.
//!
//! With `UPDATE_MANUAL=1`, each session in the pages is replaced by what its commands print.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regex_lite::{Captures, Regex};
use similar::TextDiff;
use tempfile::TempDir;

use crate::{read, repository};

/// The README, and then each page of `docs`.
fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned()];
    for entry in fs::read_dir(repository("docs")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            pages.push(format!("docs/{name}"));
        }
    }
    pages.sort();
    pages
}

/// The first group of each match.
fn find_all<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn blocks_of(language: &str) -> String {
    format!("(?ms)^```{language}\n(.*?)^```")
}

/// What a script prints on both streams, in a user's shell with `tightfit` on the path.
fn shell(script: &str, folder: &Path) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_tightfit")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("exec 2>&1\n{script}")]).current_dir(folder);
    bash.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    for name in ["CI", "INSTA_UPDATE", "RUST_BACKTRACE", "CARGO_MANIFEST_DIR", "CARGO_PKG_NAME"] {
        bash.env_remove(name);
    }
    String::from_utf8(bash.output().unwrap().stdout).unwrap()
}

/// The page, with what its sessions print now. They run in one shell, in order.
fn with_real_output(text: &str, language: &str, folder: &Path) -> String {
    let commands_in = |block| find_all(r"(?m)^\$ (.*)", block);
    let commands = find_all(&blocks_of(language), text).into_iter().flat_map(commands_in);
    let script: String = commands.flat_map(|command| [command, "\nprintf '\\0'\n"]).collect();
    let printed = shell(&script, folder);
    let mut outputs = printed.split('\0');
    let rewrite = |block: &Captures| {
        let mut session = format!("```{language}\n");
        for line in block[1].lines().filter(|line| line.starts_with("$ ")) {
            session += &format!("{line}\n{}", outputs.next().expect("the shell ran every command"));
        }
        session + "```"
    };
    Regex::new(&blocks_of(language)).unwrap().replace_all(text, rewrite).into_owned()
}

/// Gives each YAML example to the command that reads its kind of file, and returns the errors.
fn errors_in_yaml(text: &str, folder: &Path) -> Vec<String> {
    let readers = [
        ("cases", "gate scenarios/none --baseline"),
        ("like", "devices"),
        ("run", "run --on dry --timeout 1s"),
    ];
    let mut errors = Vec::new();
    for block in find_all(&blocks_of("yaml"), text) {
        fs::write(folder.join("example.yaml"), block).unwrap();
        let keys = find_all(r"(?m)^(\w+):", block);
        for (_, command) in readers.iter().filter(|(key, _)| keys.contains(key)) {
            let said = shell(&format!("tightfit {command} example.yaml"), folder);
            if !find_all(r"(error: .*example\.yaml)", &said).is_empty() {
                errors.push(said);
            }
        }
    }
    errors
}

fn check_sessions(language: &str) {
    let (mut faults, mut sessions) = (Vec::new(), 0);
    for page in pages() {
        // It stands in for a fresh clone.
        let folder = TempDir::new().unwrap();
        for part in ["examples", "scenarios"] {
            symlink(repository(part), folder.path().join(part)).unwrap();
        }
        let shown = read(&page);
        sessions += find_all(&blocks_of(language), &shown).len();
        let real = with_real_output(&shown, language, folder.path());
        if real != shown && env::var_os("UPDATE_MANUAL").is_some() {
            fs::write(repository(&page), real).unwrap();
        } else if real != shown {
            let diff = TextDiff::from_lines(&shown, &real);
            faults.push(diff.unified_diff().header(&page, "what the commands print").to_string());
        }
        // The examples name files that the sessions have made.
        faults.extend(errors_in_yaml(&shown, folder.path()));
    }
    assert!(sessions > 0, "the manual has no `{language}` block");
    assert!(faults.is_empty(), "{}\nUPDATE_MANUAL=1 accepts new output", faults.join("\n"));
}

pub fn sessions_print_what_they_show() {
    check_sessions("console");
}

pub fn pytorch_sessions_print_what_they_show() {
    check_sessions("shell-session");
}

/// As GitHub makes it from a heading.
fn anchor_of(heading: &str) -> String {
    let kept = heading.chars().filter(|&it| it.is_alphanumeric() || "_- ".contains(it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

pub fn links_lead_somewhere() {
    let mut broken = Vec::new();
    let others = ["CHANGELOG.md", "CONTRIBUTING.md", "readings/README.md"].map(String::from);
    for page in pages().into_iter().chain(others) {
        for link in find_all(r"\]\(([^):]*)\)", &read(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let mut linked = repository(&page);
            if !file.is_empty() {
                linked = linked.parent().unwrap().join(file);
            }
            let text = fs::read_to_string(&linked).unwrap_or_default();
            let has_anchor =
                find_all(r"(?m)^#+ (.*)", &text).iter().any(|it| anchor_of(it) == anchor);
            if !(linked.exists() && (anchor.is_empty() || has_anchor)) {
                broken.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

/// A script's path goes stale as easily as a link does.
pub fn scripts_that_it_names_exist() {
    let mut missing = Vec::new();
    for page in pages().into_iter().chain(["CONTRIBUTING.md".to_owned()]) {
        for path in find_all(r"(?m)(?:^|[` ])((?:\.ci|ci|tools)/[\w./-]*\w)", &read(&page)) {
            if !repository(path).exists() {
                missing.push(format!("{page}: {path}"));
            }
        }
    }
    assert!(missing.is_empty(), "these do not exist: {missing:#?}");
}

pub fn the_readme_lists_every_page() {
    let readme = read("README.md");
    for page in &pages()[1..] {
        assert!(readme.contains(page), "README.md does not list {page}");
    }
}

pub fn has_each_command_and_flag_and_no_other() {
    let help = |command: &str| shell(&format!("tightfit {command} --help"), &repository(""));
    let flags_after = |before: &str, text: &str| -> Vec<String> {
        let flags = find_all(&format!(r"{before}(--[a-z][\w-]+)"), text);
        flags.into_iter().filter(|flag| *flag != "--help").map(String::from).collect()
    };
    let (page, overview) = (read("docs/commands.md"), help(""));
    let mut real = BTreeSet::new();
    for command in find_all(r"(?m)^  ([a-z-]+)  ", &overview).into_iter().filter(|it| *it != "help")
    {
        assert!(page.contains(&format!("`{command}`")), "docs/commands.md lacks `{command}`");
        // `test` has libtest's flags.
        if command != "test" {
            real.extend(flags_after(r"[^\w-]", &help(command)));
        }
    }
    let command_lines = find_all(r"(`(?:tightfit|run) [^`]*`)", &page).concat();
    let written: BTreeSet<_> =
        [flags_after("`", &page), flags_after(" ", &command_lines)].concat().into_iter().collect();
    let (lacking, invented) = (&real - &written, &written - &real);
    assert!(lacking.is_empty(), "docs/commands.md lacks {lacking:?}");
    assert!(invented.is_empty(), "no command has {invented:?}");
}
