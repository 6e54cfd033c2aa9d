use crate::support::MIB;
use crate::{dry, project};

#[test]
fn each_limit_holds_on_both_sides_live_and_replayed() {
    for (device, what, most, code, cause) in [
        ("t4", "target", 75, 209, "has code for sm_76, and t4 is 7.5"),
        (
            "t4",
            "shared",
            49152,
            218,
            "49153 bytes of static shared memory in a block, where the device allows 49152",
        ),
        ("t4", "constant", 65536, 218, "where the device allows 65536"),
        ("rtx-3060", "cooperative", 28, 720, "29 blocks of this size in a cooperative grid"),
        ("t4", "cluster", 1, 912, "2 blocks in a cluster"),
        ("h100", "cluster", 16, 912, "where the device allows 16"),
    ] {
        dry(device, &format!("limits {what} {most}")).verdict("fits");
        let (project, past) = (project(), format!("limits {what} {}", most + 1));
        let live = project.run(&format!("--on dry --device {device} -- {past}"));
        assert_eq!(live.verdict("unsupported").says(cause).number("/refusal/code"), code);
        project.run(&format!("--on dry --device h200 --trace t -- {past}"));
        let replayed = project.tightfit(&format!("replay t --device {device} --json outcome.json"));
        assert_eq!(replayed.verdict("unsupported").says(cause).number("/refusal/code"), code);
    }
}

#[test]
fn what_a_kernel_takes_out_of_sight_is_charged() {
    for (what, small, large) in
        [("printf", 1000, 16000), ("alias", 2000, 400_000), ("argument", 2000, 400_000)]
    {
        dry("rtx-3060", &format!("limits {what} {small}")).verdict("fits");
        dry("rtx-3060", &format!("limits {what} {large}")).verdict("out-of-memory");
    }
}

#[test]
fn a_request_that_the_driver_turns_down_is_no_part_of_the_peak() {
    let peak =
        |steps: &str| dry("t4", &format!("limits {steps}")).verdict("fits").number("/peak_bytes");
    assert_eq!(peak("nowhere 10000 take 100"), peak("take 100"));
}

#[test]
fn a_trace_keeps_the_shape_of_a_pitched_request_and_the_constants_that_padded_it() {
    let project = project();
    let live = project.run("--on dry --device t4 --trace t -- limits rows 1048576");
    assert_eq!(live.number("/devices/0/at_peak/buffers"), 512 * MIB);
    // Cutting the checksum off lets the header be edited.
    let mut trace = std::fs::read(project.path("t")).unwrap();
    let at = trace.windows(11).position(|text| text == br#""block":512"#).unwrap();
    trace[at + 8..][..3].copy_from_slice(b"256");
    project.write("t", &trace[..trace.len() - 5]);
    let replayed = project.tightfit("replay t --json outcome.json");
    assert_eq!(replayed.number("/devices/0/at_peak/buffers"), 256 * MIB);
}
