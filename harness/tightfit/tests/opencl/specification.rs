use crate::support::{Project, build_c};

#[test]
fn null_short_and_invalid_arguments_get_the_specifications_results() {
    build_c("cl_edges", &["-lOpenCL"]);
    for on in ["cpu", "dry"] {
        Project::new().run(&format!("--device t4 --on {on} -- cl_edges")).verdict("fits");
    }
}
