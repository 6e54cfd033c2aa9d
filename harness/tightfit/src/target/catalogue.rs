//! The devices that tightfit knows. Each document of `catalogue.yaml` is a device file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::{DeviceSpec, SettledDevice};
use crate::text::{quote, suggest, yaml};

const CATALOGUE: &str = include_str!("../../catalogue.yaml");

/// Each name with its document, unparsed: a run needs only one.
fn documents() -> impl Iterator<Item = (&'static str, &'static str)> {
    CATALOGUE.split("\n---\n").filter_map(|document| Some((field(document, "name: ")?, document)))
}

fn field(document: &'static str, key: &str) -> Option<&'static str> {
    document.lines().find_map(|line| line.strip_prefix(key))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    documents().map(|(name, _)| name)
}

/// The catalogue's name for what the user typed: that name or the driver's, however it is spaced.
pub fn find(typed: &str) -> Result<&'static str, String> {
    let bare = |name: &str| suggest::fold(name).replace("nvidia", "").replace("geforce", "");
    let folded = bare(typed);
    let by_name = names().find(|name| bare(name) == folded);
    let by_driver = || {
        documents()
            .find(|(_, text)| field(text, "api_name: ").is_some_and(|name| bare(name) == folded))
    };
    by_name.or_else(|| Some(by_driver()?.0)).ok_or_else(|| {
        if typed.contains(',') {
            return format!("`{}` is a list: `matrix` takes one, and a repeated --device makes one machine of several cards", quote::brief(typed));
        }
        let typed = quote::brief(typed);
        let hint =
            suggest::closest(&folded, names()).map(|name| format!("did you mean `{name}`? "));
        format!(
            "unknown device `{typed}`; {}`tightfit devices` lists them",
            hint.unwrap_or_default()
        )
    })
}

pub(super) fn spec(name: &str) -> DeviceSpec {
    let (_, text) =
        documents().find(|&(found, _)| found == name).expect("the name came from the catalogue");
    yaml::parse(text, Path::new("catalogue.yaml")).expect("a test reads the whole catalogue")
}

pub fn all() -> Vec<SettledDevice> {
    names()
        .map(|name| SettledDevice::complete(spec(name)).expect("a test reads the whole catalogue"))
        .collect()
}

pub fn family(typed: &str) -> Result<Vec<SettledDevice>> {
    let (all, wanted) = (all(), suggest::fold(typed));
    let is_member = |settled: &&SettledDevice| {
        settled.spec.family.as_deref().is_some_and(|name| suggest::fold(name) == wanted)
    };
    let members: Vec<SettledDevice> = all.iter().filter(is_member).cloned().collect();
    if members.is_empty() {
        let known: BTreeSet<&str> =
            all.iter().filter_map(|settled| settled.spec.family.as_deref()).collect();
        bail!("unknown family `{typed}`; the families are {}", Vec::from_iter(known).join(", "));
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Basis;

    #[test]
    fn every_figure_has_a_source() {
        for settled in all() {
            for (figure, _) in spec(&settled.device.name).figures() {
                let (basis, from) = settled.source(figure);
                assert!(
                    basis != Basis::Stated && !from.is_empty(),
                    "{} {figure}",
                    settled.device.name
                );
            }
            assert!(settled.device.memory <= settled.device.total, "{}", settled.device.name);
        }
    }

    #[test]
    fn names_are_found_as_people_type_them() {
        for typed in ["rtx-5080", "RTX 5080", "rtx5080", "NVIDIA GeForce RTX 5080"] {
            assert_eq!(find(typed), Ok("rtx-5080"));
        }
        assert_eq!(find("Tesla T4"), Ok("t4"));
        assert!(find("gtx-1080ti-").is_ok());
        assert!(find("rtx-5008").unwrap_err().contains("did you mean `rtx-5080`?"));
    }
}
