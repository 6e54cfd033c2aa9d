//! OpenCL programs that we did not write.

use crate::repository;
use crate::support::Project;

/// It only looks at the card, which earns no pass.
pub fn clinfo_sees_the_target() {
    let project = Project::new();
    let nvidia = project.run("--device gtx-1080-ti --on cpu -- clinfo");
    nvidia
        .verdict("inconclusive")
        .says("GeForce GTX 1080 Ti")
        .says("11706630144")
        .says("NVIDIA CUDA");
    let amd = project.run("--device rx-6800-xt --on dry -- clinfo");
    amd.verdict("inconclusive").says("gfx1030").says("Global free memory (AMD)");
}

pub fn clpeak_fits_until_a_neighbour_holds_the_card() {
    let run = |flags| {
        Project::new().run(&format!("--device t4 --on dry {flags} -- clpeak --global-bandwidth"))
    };
    run("").verdict("fits").says("Tesla T4");
    run("--held 14700MiB").says("refused   clEnqueue");
}

/// Its wheel brings an OpenCL loader of its own.
pub fn pyopencl_computes_and_is_refused() {
    let project = Project::new();
    let program = "
import sys, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
print(queue.device.name, (array.zeros(queue, int(sys.argv[1]), 'int32') + 2)[:3].get())";
    project.write("add.py", program);
    let python = repository("target/tools/bin/python");
    let python = shell_words::quote(python.to_str().unwrap());
    let run = |place, count: u64| {
        project.run(&format!("--device t4 --on {place} -- {python} add.py {count}"))
    };
    run("cpu", 1000).verdict("fits").says("Tesla T4 [2 2 2]");
    run("dry", 3_000_000_000).verdict("out-of-memory").says("MemoryError");
}
