use serde_json::{Value, json};

use crate::support::{Project, Ran};

fn device_file(ran: &Ran) -> Value {
    serde_saphyr::from_str(&ran.exits(0).stdout).unwrap()
}

fn estimated(file: &Value) -> Value {
    let sources = file["sources"].as_array().unwrap();
    let estimates = sources.iter().filter(|source| source["basis"] == "estimated");
    let keys = estimates.flat_map(|source| source["of"].as_array().unwrap());
    let mut keys: Vec<_> = keys.filter_map(Value::as_str).collect();
    keys.sort_unstable();
    keys.into()
}

#[test]
fn measures_every_figure_of_an_idle_card() {
    let ran = Project::new().on_mock_card(&[], "calibrate");
    let mut file = device_file(&ran);
    assert_eq!((estimated(&file), ran.stderr.as_str()), (json!(["largest_buffer"]), ""));
    assert_eq!(file["sources"][0]["from"], "tightfit calibrate, driver 555.1");
    file.as_object_mut().unwrap().remove("sources");
    let expected = json!({
        "version": 1, "name": "mock-8gb-1", "api_name": "NVIDIA Mock: 8GB #1", "vendor": "nvidia",
        "partition": "whole", "total": "8192 MiB", "memory": "7800 MiB", "driver_use": "10 MiB",
        "unreachable": "4 MiB", "context": "90 MiB", "largest_buffer": "1950 MiB", "sm_count": 20,
        "threads_per_sm": 1536, "compute_capability": "8.9", "shared_memory": "99 KiB",
        "pools": false, "managed": true, "vmm": true, "nvml_memory": "works", "nvml_processes": "works",
        "cuda_version": "11.8",
    });
    assert_eq!(file, expected);
}

#[test]
fn inside_a_dry_run_it_gives_back_the_posed_device() {
    let project = Project::new();
    let tightfit = shell_words::quote(env!("CARGO_BIN_EXE_tightfit"));
    let catalogue: Vec<Value> =
        serde_json::from_str(&project.tightfit("devices --json").stdout).unwrap();
    let bytes = |size: &Value| {
        let (count, unit) = size.as_str()?.split_once(' ')?;
        Some(
            count.parse::<u64>().ok()?
                << (10 * ["B", "KiB", "MiB", "GiB"].iter().position(|&known| known == unit)?),
        )
    };
    for name in ["t4", "h200", "gtx-1080-ti", "a100-mig-2g.20gb", "h100l-1-12c"] {
        let ran = project.run(&format!("--device {name} --on dry -- {tightfit} calibrate"));
        let file = device_file(&ran);
        assert_eq!(estimated(&file), json!(["largest_buffer"]), "{}", ran.stderr);
        let spoofed = catalogue.iter().find(|device| device["name"] == name).unwrap();
        for (key, figure) in spoofed["figures"].as_object().unwrap() {
            let value = &figure["value"];
            match (key.as_str(), bytes(value)) {
                ("largest_buffer" | "peer_access", _) => {}
                (key, _) if key.ends_with("_margin") => {}
                // Allocations are whole pages, so it shows only to within one.
                ("unreachable", Some(size)) => assert!(bytes(&file[key]).unwrap() - size < 2 << 20),
                (_, Some(size)) => assert_eq!(bytes(&file[key]), Some(size), "{key} of {name}"),
                (_, None) => assert_eq!(&file[key], value, "{key} of {name}"),
            }
        }
    }
}

#[test]
fn a_card_in_use_is_measured_without_being_filled() {
    let ran = Project::new().on_mock_card(&[("MOCK_DESKTOP", "300")], "calibrate");
    let file = device_file(ran.says("in use by 1 other process"));
    assert_eq!(estimated(&file), json!(["largest_buffer", "unreachable"]));
    assert_eq!([&file["driver_use"], &file["context"]], ["10 MiB", "90 MiB"]);
}

#[test]
fn a_card_with_no_room_still_gives_what_it_can() {
    let ran = Project::new().on_mock_card(&[("MOCK_DESKTOP", "7700")], "calibrate");
    let file = device_file(ran.says("cuCtxCreate_v2 failed with 2"));
    assert_eq!(estimated(&file), json!(["context", "driver_use", "largest_buffer", "unreachable"]));
}

#[test]
fn a_driver_that_breaks_the_stack_rule_is_reported() {
    let ran = Project::new().on_mock_card(&[("MOCK_STACK_COPIES", "2")], "calibrate");
    let text = "doubling the stack limit took 60 MiB, where the rules say 30 MiB";
    assert!(
        ran.stderr.contains(text)
            && device_file(&ran)["sources"][0]["from"].as_str().unwrap().contains(text)
    );
}

#[test]
fn a_driver_with_no_card_is_an_error_and_writes_nothing() {
    let project = Project::new();
    project
        .on_mock_card(&[("MOCK_CARDS", "0")], "calibrate --out card.yaml")
        .exits(2)
        .says("cuInit failed with 100");
    assert!(!project.path("card.yaml").exists());
}
