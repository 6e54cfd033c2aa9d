use crate::support::Project;
use crate::support::mock_card::mock_library;

#[test]
fn the_gpu_works_only_if_a_runtime_ran_under_the_shim() {
    let runtime = mock_library("mock/runtime.c", "toolkit/lib/libcudart.so.13", &["-ldl"]);
    let toolkit = runtime.ancestors().nth(2).unwrap().to_str().unwrap();
    let doctor = |mood| {
        let settings =
            [("CUDA_HOME", toolkit), ("MOCK_RUNTIME", mood), ("OCL_ICD_VENDORS", "none")];
        Project::new().on_mock_card(&settings, "doctor")
    };
    doctor("").says("gpu  CUDA    yes");
    doctor("fussy").says("gpu  CUDA    no ").says("not under tightfit: cudaMalloc failed with 103");
    doctor("broken").says("gpu  CUDA    maybe").says("could not be tried");
}
