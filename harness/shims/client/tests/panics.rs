//! This test replaces the panic hook, so it needs a process of its own.

use std::fs;
use std::path::Path;

#[test]
fn a_panic_gives_the_fallback_and_is_recorded_with_its_place() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("panics");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    tightfit_client::record_panics_in(&folder);
    let answer = tightfit_client::guard(999, || panic!("no such {}", "buffer"));
    drop(std::panic::take_hook());
    let recorded = fs::read_to_string(folder.join("panics")).unwrap();
    assert_eq!(answer, 999);
    assert!(
        recorded.contains("panics.rs:12") && recorded.ends_with("no such buffer\n"),
        "{recorded}"
    );
}
