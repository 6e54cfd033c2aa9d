use std::ffi::CStr;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::ptr;

use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper_sys::bindings::{nvmlProcessDetail_v1_t, nvmlProcessDetailList_v1_t};

use crate::memory::second_version;
use crate::support::{GIB, MIB, build_c};
use crate::{inside, inside_scenario, inside_with};

/// Starts a program, and waits until it prints `holding`.
fn holder(program: &str, arguments: &[&str]) -> Child {
    let mut command = Command::new(program);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("holding")));
    child
}

#[test]
fn processes_of_both_apis_and_neighbours_add_up_to_what_is_used() {
    let build =
        |_: &_, _: &mut _| drop([build_c("cl", &["-lOpenCL"]), build_c("cuda-take", &["-ldl"])]);
    inside_with("run --device t4 --held 1GiB --on dry", build, |nvml| {
        let card = nvml.device_by_index(0).unwrap();
        let mut opencl = holder("cl", &["take=500", "say=holding", "wait"]);
        let mut cuda = holder("cuda-take", &["300", "echo holding; cat"]);
        let listed = card.running_compute_processes().unwrap();
        let pids: Vec<_> = listed.iter().map(|process| process.pid).collect();
        let held =
            |pid| match listed.iter().find(|process| process.pid == pid).unwrap().used_gpu_memory {
                UsedGpuMemory::Used(size) => size,
                UsedGpuMemory::Unavailable => panic!("no size for {pid}"),
            };
        assert_eq!((pids.len(), held(pids[2])), (3, GIB));
        // Each has a context, of the same size.
        assert_eq!(held(opencl.id()) - held(cuda.id()), 200 * MIB);
        assert_eq!(
            pids.iter().map(|&pid| held(pid)).sum::<u64>(),
            second_version(nvml, &card).unwrap().used
        );
        assert_eq!(nvml.sys_process_name(cuda.id(), 5).unwrap(), "cuda");
        assert_eq!(card.running_graphics_processes().unwrap().len(), 0);

        opencl.kill().and_then(|()| opencl.wait()).and_then(|_| cuda.wait()).unwrap();
        assert_eq!(card.running_compute_processes_count().unwrap(), 1);
        assert_eq!(second_version(nvml, &card).unwrap().used, GIB);
    });
}

#[test]
fn a_neighbour_is_listed_by_name_on_its_own_device() {
    let keys = "device: [t4, l4]\nneighbours: [{name: tree builder, holds: 1 GiB, device: 1}]";
    inside_scenario(keys, |nvml| {
        let [first, second] = [0, 1].map(|index| nvml.device_by_index(index).unwrap());
        assert_eq!(first.running_compute_processes().unwrap().len(), 0);
        let pid = second.running_compute_processes().unwrap()[0].pid;
        assert!(pid > 1 << 22);
        assert_eq!(nvml.sys_process_name(pid, 64).unwrap(), "tree builder");

        let version = size_of::<nvmlProcessDetailList_v1_t>() as u32 | 1 << 24;
        // SAFETY: the structs are the header's, and the array has the room that is stated.
        unsafe {
            let mut detail: nvmlProcessDetail_v1_t = std::mem::zeroed();
            let mut list = nvmlProcessDetailList_v1_t {
                version,
                mode: 0,
                numProcArrayEntries: 0,
                procArray: &mut detail,
            };
            let codes = [(); 2].map(|()| {
                nvml.lib().nvmlDeviceGetRunningProcessDetailList(second.handle(), &mut list)
            });
            assert_eq!((codes, detail.pid, detail.usedGpuMemory), ([7, 0], pid, GIB));
        }
    });
}

/// The calls that `nvidia-smi` 535 makes for its process table.
#[test]
fn the_private_table_lists_the_same() {
    type Entry = [u64; 516];
    inside("--device t4 --held 1GiB", |_| {
        let id = 0xc4fe3e6c_c98f_6c4e_a327_ee696e12f7c4_u128.to_be_bytes();
        let (mut table, mut handle, mut count) = (ptr::null::<usize>(), 0_usize, 2_u32);
        let mut entries: [Entry; 2] = [[0; _]; 2];
        // SAFETY: these are the types with which `nvidia-smi` makes the calls.
        unsafe {
            let library = libloading::Library::new("libnvidia-ml.so.1").unwrap();
            type Export = extern "C" fn(&mut *const usize, &[u8; 16]) -> i32;
            assert_eq!(
                library.get::<Export>(b"nvmlInternalGetExportTable").unwrap()(&mut table, &id),
                0
            );
            let by_index = *table.add(81).cast::<extern "C" fn(u32, &mut usize) -> i32>();
            let list = *table.add(213).cast::<extern "C" fn(usize, &mut u32, *mut Entry) -> i32>();
            assert_eq!(
                [by_index(0, &mut handle), list(handle, &mut count, entries.as_mut_ptr())],
                [0, 0]
            );
            assert_eq!((count, entries[0][1]), (1, GIB));
            assert_eq!(CStr::from_ptr(entries[0][4..].as_ptr().cast()), c"neighbour");
        }
    });
}
