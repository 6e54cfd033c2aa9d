use crate::support::MIB;
use crate::{dry, project};

#[test]
fn a_probe_is_not_blamed_for_what_follows() {
    dry("t4", "limits probe 0").verdict("recovered").says("a probe:");
    assert!(
        dry("t4", "limits probe 0 take 100 exit 1").verdict("failed").json["refusal"].is_null()
    );
    let short = dry("t4", "limits probe 0 take 20000");
    assert_eq!(short.verdict("out-of-memory").number("/refusal/requested_bytes"), 20000 * MIB);
}

#[test]
fn cleaning_up_on_the_way_out_is_no_probe() {
    dry("t4", "limits probe 0 exit 1").verdict("out-of-memory");
}

#[test]
fn fit_gives_what_a_program_needs_beside_its_probe() {
    let fit = |steps: &str| {
        let line = format!("fit --json outcome.json --on dry --device t4 -- limits {steps}");
        project().tightfit(&line).exits(0).number("/minimum_bytes")
    };
    assert_eq!(fit("probe 0 take 100"), fit("take 100"));
}
