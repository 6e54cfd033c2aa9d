use serde_json::Value;

use crate::support::{Project, Ran, build_c, with_cl};
use crate::{READ_MIB, list};

fn matrix(project: &Project, arguments: &str) -> Ran {
    project.tightfit(&format!("matrix --json outcome.json {arguments}"))
}

/// Each row as `verdict how`, once `run` has given the same outcome on its device.
fn confirmed(project: &Project, devices: &str, command: &str) -> Vec<String> {
    let table = matrix(project, &format!("--on dry --device {devices} -- {command}"));
    let confirm = |(row, device): (&Value, &str)| {
        let live = project.run(&format!("--on dry --device {device} -- {command}"));
        for key in ["verdict", "peak_bytes", "headroom_bytes", "refusal", "refusals", "notes"] {
            assert_eq!(row[key], live.json[key], "{key} on {device}\n{}", table.stdout);
        }
        format!("{} {}", row["verdict"], row["ran_on"]).replace('"', "")
    };
    list(&table.json, "rows").iter().zip(devices.split(',')).map(confirm).collect()
}

#[test]
fn the_whole_catalogue_takes_one_recording_for_each_vendor() {
    let project = with_cl();
    let table = matrix(&project, "--on dry -- cl take=100");
    let rows = list(&table.exits(0).json, "rows");
    let catalogue: Value =
        serde_json::from_str(&project.tightfit("devices --json").stdout).unwrap();
    assert_eq!(rows.len(), catalogue.as_array().unwrap().len());
    assert!(rows.iter().all(|row| row["verdict"] == "fits"));
    assert_eq!(rows.iter().filter(|row| row["ran_on"] != "replay").count(), 3);
    assert_eq!(table.stderr, "", "no progress is drawn into a pipe");
}

#[test]
fn a_refusal_is_run_live_to_see_whether_the_program_recovers() {
    let (project, devices) = (with_cl(), "h200,t4,rtx-3080,gtx-1070");
    let rows = confirmed(&project, devices, "cl try take=12000");
    assert_eq!(rows, ["fits dry", "fits replay", "recovered dry", "recovered replay"]);
    let rows = confirmed(&project, devices, "cl take=9000 take=3000");
    assert_eq!(rows, ["fits dry", "fits replay", "out-of-memory dry", "out-of-memory dry"]);
}

#[test]
fn a_program_that_reads_the_size_is_run_on_each_size() {
    let project = with_cl();
    // A replay of the larger device's run would fit on the smaller.
    let script = "if [ $mib -ge 20000 ]; then cl take=1000; else cl take=19000; fi";
    project.write("prover", format!("{READ_MIB}\n{script}\n"));
    assert_eq!(confirmed(&project, "h200,t4", "sh prover"), ["fits dry", "out-of-memory dry"]);
    project.write("twin.yaml", "like: t4\nsm_count: 20\n");
    assert_eq!(confirmed(&project, "t4,twin.yaml", "cl share=50"), ["fits dry", "fits replay"]);
}

#[test]
fn the_same_call_refused_with_another_code_is_run_live() {
    let project = with_cl();
    project.write("big.yaml", "like: rx-6800-xt\nlargest_buffer: 1 GiB\n");
    project.write("small.yaml", "like: rx-6800-xt\nmemory: 1 GiB\nlargest_buffer: 4 GiB\n");
    let rows = confirmed(&project, "big.yaml,small.yaml", "sh -c \"cl take=2000 | grep -e -61\"");
    assert_eq!(rows, ["out-of-memory dry", "out-of-memory dry"]);
}

#[test]
fn cuda_is_replayed_only_on_the_same_architecture() {
    build_c("requests", &["-ldl"]);
    let rows = confirmed(
        &Project::new(),
        "h200,h100,h100l-1-12c,t4,rx-580",
        "requests pooled=1 launch=16,0",
    );
    assert_eq!(rows[..4], ["fits dry", "fits replay", "unsupported dry", "fits dry"]);
    assert!(!rows[4].starts_with("fits"), "AMD's cards have no CUDA");
}

#[test]
fn a_suggested_grid_tells_the_sm_count() {
    build_c("requests", &["-ldl"]);
    let project = Project::new();
    project.write("wide.yaml", "like: t4\nsm_count: 400\n");
    assert_eq!(
        confirmed(&project, "t4,wide.yaml", "requests grid"),
        ["fits dry", "out-of-memory dry"]
    );
}

#[test]
fn a_failed_recording_stands_in_for_nothing() {
    assert_eq!(confirmed(&with_cl(), "h200,t4", "cl take=1 abort"), ["failed dry", "failed dry"]);
}

#[test]
fn a_trace_alone_vouches_only_for_what_it_can() {
    let project = with_cl();
    project.run("--on dry --device h200 --trace it.trace -- cl take=12000").exits(0);
    project.write(
        "it.yaml",
        "version: 1\ndevice: h200\nrun: [cl, take=12000]\non: [{trace: it.trace}]\n",
    );
    let table = matrix(&project, "it.yaml --device t4,gtx-1070,rx-6800-xt");
    let verdicts: Vec<_> = list(&table.json, "rows").iter().map(|row| &row["verdict"]).collect();
    assert_eq!(verdicts, ["fits", "out-of-memory", "fits"]);
    table.exits(1).says("replay stops at this refusal");
}

#[test]
fn a_scenario_keeps_its_neighbour_and_loses_its_own_devices() {
    let project = with_cl();
    let scenario =
        "version: 1\neach: {device: [t4, l4]}\nheld: 9 GiB\nrun: [cl, take=1000]\non: [dry]\n";
    project.write("it.yaml", scenario);
    let table = matrix(&project, "it.yaml --device rx-6800-xt,rx-580 --family INTEL");
    let rows = list(&table.exits(1).json, "rows");
    let rows: Vec<_> = rows.iter().map(|row| [&row["device"], &row["verdict"]]).collect();
    for [device, verdict] in [["rx-6800-xt", "fits"], ["rx-580", "out-of-memory"]] {
        assert!(rows.contains(&[&device.into(), &verdict.into()]), "{rows:?}");
    }
    assert!(rows.iter().all(|[device, _]| *device != "t4"));
}

#[test]
fn a_name_is_text_in_markdown() {
    let project = with_cl();
    project.write("odd.yaml", "like: t4\nname: \"a|b\\n`<img>` *c*\"\n");
    matrix(&project, "--on dry --device odd.yaml,gtx-1070 --markdown gpus.md -- cl take=9000");
    let page = project.read("gpus.md");
    let lines: Vec<&str> = page.lines().collect();
    assert!(lines[2].starts_with("| `` a\\|b `<img>` *c* `` | "), "{page}");
    assert_eq!(lines[3], "| `gtx-1070` | 8116 MiB | out-of-memory | - | live, dry | 1, 2 |");
    assert_eq!(lines[6], "2. `refused clEnqueueWriteBuffer for a buffer`");
}

#[test]
fn bad_input_is_refused_before_any_run() {
    let project = with_cl();
    for (flags, message) in [
        ("--family gefarce", "the families are amd, datacenter, geforce"),
        ("--held 900GiB", "holds"),
        ("--markdown no/such/folder.md", "cannot write"),
    ] {
        matrix(&project, &format!("--on dry --keep-writes . {flags} -- touch ran"))
            .exits(2)
            .says(message);
    }
    assert!(!project.path("ran").exists());
}
