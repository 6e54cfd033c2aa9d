//! Programs' logs, other systems, guesses, and what the scenario is good for.

use std::fs::File;

use serde_json::Value;

use crate::support::{Project, build_c};
use crate::{assert_has, listing, new};

#[test]
fn a_log_gives_every_figure_that_it_labels() {
    for (text, lines) in [
        ("* Device #2: NVIDIA RTX A4000, 15000/16002 MB, 48MCU", &["like: rtx-a4000", "memory: 16002 MiB", "sm_count: 48"][..]),
        ("Device 0: Tesla P40, compute capability 6.1, VMM: yes, VRAM: 24438 MiB", &["like: p40", "memory: 24438 MiB"]),
        ("An RTX 4070 Ti SUPER (15,950 MiB visible to CUDA).", &["like: rtx-4070-ti-super", "memory: 15950 MiB"]),
        ("RTX 3070 Laptop GPU, under WSL2", &["like: rtx-3070-laptop", "os: windows"]),
        ("name='NVIDIA GeForce RTX 3090', total_memory=24575MB, multi_processor_count=82", &["os: windows", "memory: 24575 MiB"]),
        ("GPU[0] : VRAM Total Memory (B): 25753026560\nGPU[0] : Card Series: Radeon RX 7900 XTX", &["like: rx-7900-xtx", "memory: 24560 MiB"]),
        (
            "GPU 0 has a total capacity of 22.00 GiB of which 100.00 MiB is free. Process 7 has 1.00 GiB memory in use. \
             Process 9 has 20.90 GiB memory in use. Of the allocated memory 20.00 GiB is allocated by PyTorch",
            &["# held: 1026 MiB"],
        ),
    ] {
        assert_has(&new(text, "").exits(0).stdout, lines);
    }
}

#[test]
fn the_driver_decides_the_reserve() {
    let memory = |driver: &str| {
        let scenario = new(format!("An RTX 3070 on driver {driver}."), "").stdout;
        let line = scenario.lines().find_map(|line| line.strip_prefix("  memory: ")).unwrap();
        line.split(' ').next().unwrap().parse::<u32>().unwrap()
    };
    assert!(memory("535.183.01") > memory("580.95.05") + 100);
}

#[test]
fn each_listed_card_is_known_in_a_sentence() {
    let project = Project::new();
    let all: Vec<Value> = serde_json::from_str(&project.tightfit("devices --json --family geforce,laptop,workstation,datacenter,mining").stdout).unwrap();
    let mut random = fastrand::Rng::with_seed(13);
    for card in random.choose_multiple(all.iter(), 30) {
        let (name, gib) = (card["api_name"].as_str().unwrap(), card["total_bytes"].as_u64().unwrap() >> 20);
        let sms = &card["figures"]["sm_count"]["value"];
        project.write("pasted", format!("It fails on our {name}, {gib} MiB, {sms} SMs."));
        project.write("s.yaml", &project.tightfit("new pasted").exits(0).stdout);
        let read: Value = serde_json::from_str(&project.tightfit("devices --json s.yaml").stdout).unwrap();
        let capability = |card: &Value| card["figures"]["compute_capability"]["value"].clone();
        assert_eq!(capability(&read[0]), capability(card), "{name}");
        assert!(!project.read("s.yaml").contains("not in the catalogue"), "{name}");
    }
}

#[test]
fn a_guess_is_asked_about_and_stops_being_one_when_it_is_corrected() {
    let project = Project::new();
    let made = new(listing("pytorch.txt"), "");
    made.exits(0).says("`nvidia-smi -L` prints it");
    assert!(!made.stdout.contains("like:"), "{}", made.stdout);
    let basis = |scenario: &str| {
        project.write("s.yaml", scenario);
        let read: Value = serde_json::from_str(&project.tightfit("devices --json s.yaml").exits(0).stdout).unwrap();
        read[0]["figures"]["sm_count"]["basis"].clone()
    };
    assert_eq!(basis(&made.stdout), "estimated");
    assert_eq!(basis(&made.stdout.replace("sm_count: ", "sm_count: 1")), "stated");
}

#[test]
fn a_board_that_shares_the_hosts_memory_is_told_so() {
    new("On a Jetson Orin Nano 8GB.", "").exits(2).says("shares the host's memory");
}

#[test]
fn a_scenario_runs_from_the_folder_where_it_is_saved() {
    let project = Project::new();
    std::fs::copy(build_c("cu", &["-ldl"]), project.path("prover")).unwrap();
    project.write("pasted", "RTX 3070");
    let saved = File::create(project.write("scenarios/a.yaml", "")).unwrap();
    let mut command = project.command(["new", "pasted", "--", "./prover", "ctx", "alloc=9000"]);
    project.finish(command.stdout(saved).output().unwrap()).exits(0);
    project.run("scenarios/a.yaml --on dry").verdict("out-of-memory");
}
