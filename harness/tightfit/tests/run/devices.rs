use serde_json::Value;

use crate::support::{Project, with_cl};

#[test]
fn the_catalogue_gives_each_figure_with_its_basis_and_source() {
    let project = Project::new();
    let all: Vec<Value> =
        serde_json::from_str(&project.tightfit("devices --json").exits(0).stdout).unwrap();
    let card = all.iter().find(|device| device["name"] == "rtx-5080").unwrap();
    assert_eq!(
        (&card["figures"]["sm_count"]["value"], &card["figures"]["sm_count"]["basis"]),
        (&84.into(), &"measured".into())
    );
    assert_eq!(card["figures"]["context"]["basis"], "estimated");
    project.tightfit("devices").says("h100l-1-12c").says("pools,managed,vmm");
    project.tightfit("devices 'RTX 5080'").says("boundless/issues/1646");
}

#[test]
fn a_device_file_builds_on_the_catalogue_and_keeps_the_reserve() {
    let project = with_cl();
    project.write("mine.yaml", "like: rtx-5080\napi_name: My Card\ntotal: 12 GiB\n");
    let ran = project.run("--device mine.yaml --on dry -- cl info");
    ran.says("device My Card")
        .says(&format!("memory {}", (12288u64 - 423) << 20))
        .says("units 84")
        .says("on mine");
}

#[test]
fn a_card_from_nothing_has_its_estimates_marked() {
    let project = with_cl();
    project.write("bare.yaml", "total: 6144 MiB\n");
    project
        .run("--device bare.yaml --on dry -- cl take=5500")
        .verdict("fits")
        .says("SM count (68) is an estimate");
}

#[test]
fn device_files_that_are_like_each_other_are_refused() {
    let project = Project::new();
    project.write("a.yaml", "like: a.yaml\n");
    project.tightfit("devices a.yaml").exits(2).says("in a circle");
}

#[test]
fn the_list_can_be_filtered() {
    let listed = Project::new().tightfit("devices --family laptop --filter 4060").stdout;
    assert!(listed.contains("rtx-4060-laptop") && !listed.contains("rtx-4060-ti"), "{listed}");
    Project::new().tightfit("devices --filter 7.0").says("v100-16gb");
    Project::new().tightfit("devices --filter voodoo").exits(2);
}

#[test]
fn windows_shows_the_whole_card_and_gives_less_of_it() {
    let project = with_cl();
    project.write("windows.yaml", "like: rtx-4070\nos: windows\n");
    project.run("--device rtx-4070 --on dry -- cl take=11400").verdict("fits");
    let ran = project.run("--device windows.yaml --on dry -- cl take=11400");
    ran.verdict("out-of-memory").says("of 12281 MiB").says("Windows may page");
}

#[test]
fn a_name_that_two_cards_share_is_refused_unless_a_file_has_it() {
    let project = with_cl();
    let take = |name: &str| project.run(&format!("--device '{name}' --on dry -- cl take=9000"));
    for (name, choice) in [
        ("V100", "v100-32gb"),
        ("RTX 4060 Ti", "rtx-4060-ti-8gb"),
        ("Intel(R) Arc(TM) A770 Graphics", "arc-a770 (16 GB"),
    ] {
        take(name).exits(2).says(choice);
    }
    project.write("card.yaml", "like: RTX 4060 Ti\n");
    take("card.yaml").verdict("fits").says("assumed   `RTX 4060 Ti` is rtx-4060-ti-16gb");
    project.write("s.yaml", "each: {device: [rtx-5060-ti]}\non: dry\nrun: [cl, take=9000]\n");
    project.run("s.yaml").verdict("fits").says("assumed   `rtx-5060-ti` is rtx-5060-ti-16gb");
}
