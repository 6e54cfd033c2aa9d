//! The table of entry points in the manual is made from the shim's own list.

use tightfit_cuda_abi::documented;

macro_rules! entry_points {
    (|$call:ident| $($group:literal { $($($export:ident)|+ ($($argument:tt)*) => $body:expr;)* })*) => {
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
    assert!(
        include_str!("../../../../docs/cuda.md").contains(&table),
        "docs/cuda.md lacks:\n{table}"
    );
}
