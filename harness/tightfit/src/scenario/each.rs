//! The combinations that a scenario's `each` asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex_lite::{Captures, Regex};
use serde_saphyr::Spanned;

use super::expect::Expect;
use super::file::{CommandLine, ReadyFile, ScenarioFile, ServiceFile};
use crate::target::DeviceName;
use crate::text::yaml::Either;
use crate::text::{suggest, yaml};

const MOST_CASES: usize = 10_000;
const MOST_TEXT: usize = 256 << 20;
const DEVICE: &str = "device";

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{ *(\w+) *\}\}").expect("the pattern is fixed"));

/// One value for each of the names, and the device as it was named.
#[derive(Clone, Default)]
pub struct Combination(BTreeMap<String, String>, Option<DeviceName>);

/// A device's name as the catalogue spells it, and any other value as it is.
fn normal(name: &str, value: &str) -> Result<String, String> {
    match name {
        DEVICE => Ok(value.parse::<DeviceName>()?.to_string()),
        _ => Ok(value.to_owned()),
    }
}

fn key(name: &str) -> &str {
    if name.eq_ignore_ascii_case(DEVICE) { DEVICE } else { name }
}

/// The commands and variables, which are filled in.
fn commands(file: &ScenarioFile) -> Vec<String> {
    let words = |command: &CommandLine| match command {
        Either::Short(script) => vec![script.clone()],
        Either::Long(words) => words.0.clone(),
    };
    let mut texts = words(&file.run.value);
    texts.extend(file.env.values().cloned());
    for ServiceFile { run, env, ready, .. } in file.services.iter().map(|service| &service.value) {
        texts.extend(words(run).into_iter().chain(env.values().cloned()));
        if let ReadyFile::Command(check) = ready {
            texts.extend(words(check));
        }
    }
    texts
}

fn traces(file: &ScenarioFile) -> Vec<String> {
    let name = |on: &Either<_, super::file::Trace>| match on {
        Either::Long(named) => Some(named.trace.display().to_string()),
        Either::Short(_) => None,
    };
    file.on.0.iter().filter_map(name).collect()
}

fn names_in(texts: &[String]) -> BTreeSet<String> {
    let marked = texts.iter().filter(|text| text.contains("{{"));
    marked.flat_map(|text| PLACEHOLDER.captures_iter(text)).map(|found| found[1].into()).collect()
}

/// The names in the texts that are filled in, and the size of those texts.
fn placeholders(file: &ScenarioFile) -> (BTreeSet<String>, usize) {
    let texts = [commands(file), traces(file)].concat();
    (names_in(&texts), texts.iter().map(String::len).sum())
}

/// A name whose values change what is run, and not which trace is replayed.
pub fn missing_from_a_trace(file: &ScenarioFile) -> Option<String> {
    let (each, traces) = (&file.each.as_ref()?.value, traces(file));
    names_in(&commands(file)).into_iter().find(|name| {
        each.iter().any(|(other, values)| key(other) == name && values.len() > 1)
            && traces.chunks(1).any(|trace| !names_in(trace).contains(name))
    })
}

/// A case must not be named for a value that has no effect on it.
pub fn check_all_are_used(file: &ScenarioFile, path: &Path) -> Result<()> {
    let (Some(each), (used, _)) = (&file.each, placeholders(file)) else { return Ok(()) };
    let Some(name) = each.value.keys().find(|name| key(name) != DEVICE && !used.contains(*name))
    else {
        return Ok(());
    };
    let hint = match suggest::closest(name, [DEVICE]) {
        Some(_) => "did you mean `device`?".to_owned(),
        None => format!(
            "write `{{{{{name}}}}}` in a command, a variable or a trace's name, or list device files under `device`"
        ),
    };
    Err(yaml::at(path, each.referenced, format!("nothing uses `{name}`; {hint}")))
}

/// Takes a name out of `each`, since a search is to give it its values.
pub fn take_over(file: &mut ScenarioFile, name: &str, path: &Path) -> Result<()> {
    if !names_in(&commands(file)).contains(name) {
        return Err(yaml::at(path, file.run.referenced, unused(name)));
    }
    if let Some(each) = &mut file.each {
        each.value.retain(|other, _| other != name);
    }
    file.except.clear();
    Ok(())
}

/// A command from the command line, with a search's value put in.
pub fn fill(command: &[OsString], varied: Option<&(String, String)>) -> Result<Vec<OsString>> {
    let Some((name, _)) = varied else { return Ok(command.to_vec()) };
    let texts = Vec::from_iter(command.iter().map(|word| word.display().to_string()));
    ensure!(names_in(&texts).contains(name), unused(name));
    let filled = |word: &OsString| match word.to_str() {
        Some(text) => Combination::of(varied).fill(text, str::to_owned).map(Into::into),
        None => Ok(word.clone()),
    };
    command.iter().map(filled).collect::<Result<_, _>>().map_err(anyhow::Error::msg)
}

fn unused(name: &str) -> String {
    format!("nothing uses `{name}`; write `{{{{{name}}}}}` in the command where its value goes")
}

/// Never empty: a scenario without `each` has one.
pub fn combinations(
    file: &ScenarioFile,
    path: &Path,
    varied: Option<&(String, String)>,
) -> Result<Vec<Combination>> {
    let mut all = vec![Combination::of(varied)];
    if let Some(Spanned { value: each, referenced, .. }) = &file.each {
        let (_, size) = placeholders(file);
        for (name, written) in each {
            let mut values = Vec::new();
            for value in written {
                let fail = |message| yaml::at(path, value.referenced, message);
                let device = (key(name) == DEVICE).then(|| value.value.parse().ok()).flatten();
                let value = normal(key(name), &value.value).map_err(fail)?;
                if values.iter().any(|(other, _)| *other == value) {
                    return Err(fail(format!("`{value}` is listed twice")));
                }
                values.push((value, device));
                if all.len() * values.len() * size > MOST_TEXT {
                    return Err(fail(
                        "the cases' commands and variables may come to at most 256 MiB".into(),
                    ));
                }
                if all.len() * values.len() > MOST_CASES {
                    return Err(fail(format!("`each` may make at most {MOST_CASES} cases")));
                }
            }
            if values.is_empty() {
                return Err(yaml::at(
                    path,
                    *referenced,
                    format!("`{name}` has no values, so nothing would run"),
                ));
            }
            let extend = |base: &Combination, (value, device): &(String, Option<DeviceName>)| {
                let mut extended = base.clone();
                extended.1 = device.clone().or(extended.1);
                extended.0.insert(key(name).to_owned(), value.clone());
                extended
            };
            all = all
                .iter()
                .flat_map(|base| values.iter().map(|value| extend(base, value)))
                .collect();
        }
    }
    match file
        .except
        .iter()
        .find(|exception| !all.iter().any(|one| one.matches(&exception.value.when)))
    {
        Some(unused) => {
            Err(yaml::at(path, unused.referenced, "this `when` matches no combination of `each`"))
        }
        None => Ok(all),
    }
}

impl Combination {
    fn of(varied: Option<&(String, String)>) -> Self {
        Self(varied.into_iter().cloned().collect(), None)
    }

    fn matches(&self, when: &BTreeMap<String, String>) -> bool {
        when.iter().all(|(name, value)| {
            normal(key(name), value).is_ok_and(|value| self.0.get(key(name)) == Some(&value))
        })
    }

    pub fn device(&self) -> Option<DeviceName> {
        self.1.clone()
    }

    pub fn expectation(&self, file: &ScenarioFile) -> Expect {
        let exception = file
            .except
            .iter()
            .map(|exception| &exception.value)
            .find(|exception| self.matches(&exception.when));
        exception
            .map(|exception| &exception.expect)
            .or(file.expect.as_ref().map(|expect| &expect.value))
            .map(|written| &written.0)
            .cloned()
            .unwrap_or_default()
    }

    /// Such as `device=t4,po2=17`. It ends a case's name, and its snapshot's. A name that a
    /// search varies is left out, since the case stands for all of its values.
    pub fn label(&self, varied: Option<&str>) -> String {
        let fixed = self.0.iter().filter(|(name, _)| Some(name.as_str()) != varied);
        let pairs: Vec<String> = fixed.map(|(name, value)| format!("{name}={value}")).collect();
        pairs.join(",").replace('%', "%25").replace('/', "%2F").replace(char::is_whitespace, "%20")
    }

    /// Puts the values in for `{{NAME}}`, each passed through `quote`.
    pub fn fill(&self, text: &str, quote: fn(&str) -> String) -> Result<String, String> {
        if self.0.is_empty() || !text.contains("{{") {
            return Ok(text.to_owned());
        }
        if let Some(unknown) =
            PLACEHOLDER.captures_iter(text).find(|found| !self.0.contains_key(&found[1]))
        {
            let names: Vec<&str> = self.0.keys().map(String::as_str).collect();
            return Err(format!(
                "`each` has no `{}`; {}",
                &unknown[1],
                suggest::hint(&unknown[1], &names)
            ));
        }
        Ok(PLACEHOLDER.replace_all(text, |found: &Captures| quote(&self.0[&found[1]])).into_owned())
    }
}
