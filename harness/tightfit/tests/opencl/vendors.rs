use crate::support::with_cl;

#[test]
fn nvidia_reports_the_largest_buffer_and_does_not_enforce_it() {
    with_cl().run("--device rtx-3090 --on dry -- cl take=12000").verdict("fits");
}

#[test]
fn amd_and_intel_enforce_the_largest_buffer() {
    let project = with_cl();
    project.run("--device arc-a770 --on dry -- cl buffer=4095").verdict("fits");
    for (device, size) in [("arc-a770", 4096), ("rx-6800-xt", 14000)] {
        project
            .run(&format!("--device {device} --on dry -- cl buffer={size}"))
            .verdict("out-of-memory")
            .refused("clCreateBuffer", -61);
    }
}

#[test]
fn amd_and_intel_take_memory_at_creation() {
    let project = with_cl();
    for device in ["arc-a770", "rx-6800-xt"] {
        let ran =
            project.run(&format!("--device {device} --on dry -- cl {}", "buffer=4000 ".repeat(5)));
        ran.verdict("out-of-memory").refused("clCreateBuffer", -4);
    }
}
