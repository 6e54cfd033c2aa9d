//! The table of entry points in the manual is made from the shim's own list.

use tightfit_cuda_abi::documented;

macro_rules! entry_points {
    (|$call:ident| $($group:literal { $($($export:ident)|+ ($($argument:tt)*) => $body:expr $(, unless $unless:expr)?;)* })*) => {
        const GROUPS: &[(&str, &[&str])] = &[$(($group, &[$($(stringify!($export),)+)*]),)*];
    };
}

include!("../../../shims/cuda/shim/entry_points.rs");

#[test]
fn the_manual_lists_every_hooked_entry_point() {
    let row = |&(group, exports): &(&str, &[&str])| {
        let mut names: Vec<_> =
            exports.iter().map(|name| format!("`{}`", documented(name))).collect();
        names.dedup();
        format!("| {group} | {} |\n", names.join(", "))
    };
    let table: String = GROUPS.iter().map(row).collect();
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/formats.md");
    let manual = std::fs::read_to_string(manual).unwrap_or_default();
    let listed = manual
        .split_once("<!-- entry points -->\n")
        .and_then(|(_, rest)| rest.split_once("<!-- end -->"));
    assert!(
        listed.is_some_and(|(listed, _)| listed.contains(&table)),
        "docs/formats.md lacks:\n{table}"
    );
}
