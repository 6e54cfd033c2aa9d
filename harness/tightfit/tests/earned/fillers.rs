//! No verdict rests on the results of kernels that were skipped.

use std::net::UdpSocket;

use crate::support::MIB;
use crate::{dry, project};

fn results(steps: &str) -> crate::support::Ran {
    dry("rtx-3060", &format!("results {steps}"))
}

#[test]
fn a_logged_result_or_an_error_flag_gives_a_plain_pass() {
    for steps in ["compute log take=100", "compute flag take=100", "compute on-zero=100"] {
        let ran = results(steps);
        assert_eq!(ran.verdict("fits").json["notes"], serde_json::json!([]), "{steps}");
    }
    assert_eq!(results("compute log").stdout, "result 0\n", "a control prints nothing");
}

#[test]
fn a_size_that_comes_from_a_result_is_inconclusive_and_names_its_read() {
    // The last hides under an earlier peak.
    for steps in ["sized=1048576", "padded", "masked", "batch=5000 sized=1"] {
        let ran = results(&format!("compute {steps}"));
        ran.exits(125).says("the size of a request comes from a result of count");
        ran.says("in word at results.c").says("--on cpu");
    }
}

#[test]
fn a_control_that_makes_a_call_that_cannot_be_served_is_no_pass_whatever_its_peak() {
    // Only the second filler reaches 2.
    for call in ["odd-call=1", "odd-call=2"] {
        for steps in ["", "on-other=100", "on-zero=5000 on-other=100 on-other=100"] {
            results(&format!("compute {steps} {call}")).exits(125).says("cuMemcpyHtoD");
        }
    }
}

#[test]
fn the_hungriest_run_gives_the_verdict() {
    results("compute on-zero=20000").verdict("out-of-memory");
    results("compute on-other=20000").verdict("out-of-memory").says("figures are from a control");
    assert!(results("compute on-other=5000").verdict("fits").number("/peak_bytes") > 5000 * MIB);
    let more_pieces = results("compute on-zero=5000 on-other=100 on-other=100");
    assert!(more_pieces.verdict("fits").number("/peak_bytes") > 5000 * MIB);
    results("compute check take=20000").verdict("out-of-memory");
}

#[test]
fn a_failure_or_a_time_out_after_such_a_read_may_be_ours() {
    results("compute check").exits(125).says("failed after it read a result of count");
    let spinning = project().run("--on dry --device t4 --timeout 1s -- results compute spin");
    spinning.exits(125).says("ran past its time limit after it read a result of count");
    results("compute fail").verdict("failed");
}

#[test]
fn a_loop_that_only_a_filler_keeps_going_is_not_out_of_memory() {
    for steps in ["until=1", "until=0"] {
        results(steps).exits(125).says("whether the program ends or fills the card");
    }
}

#[test]
fn controls_get_the_same_input() {
    let project = project();
    project.write("size", "100\n");
    let run = "tightfit run --on dry --device t4 -- results stdin compute log";
    for line in [format!("{run} < size"), format!("cat size | {run}")] {
        project.shell(&line).exits(0);
    }
    let unended = format!("(cat size; sleep 0.5) | {run}");
    project.shell(&unended).exits(125).says("give it a file instead");
}

#[test]
fn a_run_has_only_the_controls_that_it_needs_and_a_search_makes_them_once() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let (project, port) = (project(), socket.local_addr().unwrap().port());
    let runs = |command: &str, steps: &str| {
        let line = format!("{command} --json outcome.json --on dry -- results tell={port} {steps}");
        let json = project.tightfit(&line).json;
        (std::iter::from_fn(|| socket.recv(&mut [0]).ok()).count(), json)
    };
    for (steps, expected) in
        [("compute", 1), ("if-room=10", 2), ("compute log", 3), ("if-room=10 log", 4)]
    {
        assert_eq!(runs("run --device t4", steps).0, expected, "{steps}");
    }
    let (made, json) = runs("fit --device t4", "if-room=10 log take=900");
    // The answer is run again with three controls of its own, since the program reads the size.
    assert_eq!(made, json["runs"].as_array().unwrap().len() + 3 + 4);
    let (made, json) = runs("fit --device t4", "compute log take=900");
    assert_eq!(made, json["runs"].as_array().unwrap().len() + 3);
    assert_eq!(runs("matrix --device t4,l4,a10", "compute log").0, 3 + 2);
    // Each card that the program can tell from the others needs its own two fillers.
    assert_eq!(runs("matrix --device t4,l4,a10", "if-room=10 log").0, 3 + 1 + 3 * 2);
}

#[test]
fn a_search_finds_a_size_that_comes_from_a_result_on_small_cards_only() {
    let program = "--json outcome.json --on dry -- results compute log below=13000 sized=1048576";
    let matrix = project().tightfit(&format!("matrix --device rtx-3060,t4 {program}"));
    let verdicts = [0, 1].map(|row| matrix.json["rows"][row]["verdict"].clone());
    assert_eq!(verdicts, ["inconclusive", "fits"]);
    let fit = project().tightfit(&format!("fit --device t4 {program}"));
    assert!(fit.says("the minimum may be lower").number("/minimum_bytes") > 13000 * MIB);
}

#[test]
fn a_control_never_takes_a_port_from_the_first_run() {
    let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    results(&format!("if-room=10 listen={port} listen={port}")).verdict("fits");
}

#[test]
fn what_the_controls_found_is_in_the_trace() {
    let project = project();
    project.run("--on dry --device t4 --trace t -- results compute sized=1").exits(125);
    project.tightfit("replay t --device l4").exits(125).says("the size of a request comes from");
}
