use std::process::Command;

#[test]
fn finds_the_known_clusters_in_fresh_and_in_reused_buffers() {
    let output = Command::new(env!("CARGO_BIN_EXE_clue-opencl")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    let events: Vec<_> = stdout.lines().collect();
    // CLUEstering 1.4.0 gives these answers. Event 5 is the first in a cached buffer.
    assert_eq!(events[0], "event 1: 16 clusters, 331 outliers");
    assert_eq!(events[4], "event 5: 16 clusters, 338 outliers");
}

#[test]
fn the_ptx_was_made_from_the_present_source() {
    let sum = Command::new("sha256sum")
        .arg("clue.cl")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/clue"))
        .output()
        .unwrap();
    assert!(sum.status.success(), "{sum:?}");
    let sum = String::from_utf8(sum.stdout).unwrap();
    assert!(
        include_str!("../clue/clue.ptx").contains(&sum),
        "clue.cl has changed: run `tools/build-cuda-workloads clue-ptx`"
    );
}
