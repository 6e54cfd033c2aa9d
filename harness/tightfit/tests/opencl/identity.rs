use crate::support::with_cl;

#[test]
fn the_program_sees_the_target_and_nothing_else() {
    let project = with_cl();
    for on in ["cpu", "dry"] {
        let ran = project.run(&format!("--device gtx-1080-ti --on {on} -- cl info"));
        assert_eq!(
            ran.only_looked().stdout,
            "platform NVIDIA CUDA\n\
             device GeForce GTX 1080 Ti type 4 vendor 0x10de memory 11706630144 largest 2926657536 units 28 arch 6.1 bus 1\n"
        );
        assert_eq!(ran.json["ran_on"], on);
    }
}

#[test]
fn a_list_of_drivers_in_the_environment_is_removed() {
    let project = with_cl();
    let mut command = project.command([
        "run",
        "--device=t4",
        "--on=dry",
        "--",
        "sh",
        "-c",
        "echo ${OCL_ICD_FILENAMES-unset}",
    ]);
    project.finish(command.env("OCL_ICD_FILENAMES", "libother.so").output().unwrap()).says("unset");
}

#[test]
fn other_vendors_lack_nvidias_queries() {
    let project = with_cl();
    project.run("--device arc-a770 --on dry -- cl info").says("platform Intel(R) OpenCL Graphics").says(
        "device Intel(R) Arc(TM) A770 Graphics type 4 vendor 0x8086 memory 16225243136 largest 4294959104 units 512 arch 0.0 bus 0",
    );
    project
        .run("--device rx-6800-xt --on dry -- cl info")
        .says("platform AMD Accelerated")
        .says("device gfx1030 type 4 vendor 0x1002");
}

#[test]
fn memory_sets_the_reported_total() {
    with_cl()
        .run("--device t4 --memory 2g --on dry -- cl info")
        .says("memory 2147483648 largest 536870912");
}

#[test]
fn several_devices_keep_their_order_and_their_own_memory() {
    let ran = with_cl().run(
        "--device rtx-3090 --device gtx-1070 --on dry -- cl info take=9000 device=1 take=9000",
    );
    let names: Vec<_> = ran
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("device ")?.split(" type").next())
        .collect();
    assert_eq!(names, ["NVIDIA GeForce RTX 3090", "GeForce GTX 1070"]);
    assert_eq!(ran.verdict("out-of-memory").number("/refusal/device"), 1);
}
