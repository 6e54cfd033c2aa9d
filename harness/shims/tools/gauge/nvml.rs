//! The card as NVML sees it: <https://docs.nvidia.com/deploy/nvml-api/>.

use tightfit_protocol::gauge::Figure;

use crate::cuda::CudaCard;
use crate::library::{CallFailure, DriverLibrary, NameBuffer, TEXT_SIZE, functions, line};
use crate::{Result, report};

functions! {
    fn nvmlInit_v2();
    fn nvmlSystemGetDriverVersion(version: &mut NameBuffer, size: u32);
    fn nvmlDeviceGetHandleByPciBusId_v2(bus_id: &NameBuffer, device: &mut usize);
    fn nvmlDeviceGetHandleByUUID(uuid: &NameBuffer, device: &mut usize);
    fn nvmlDeviceGetVirtualizationMode(device: usize, mode: &mut u32);
    fn nvmlDeviceGetMemoryInfo(device: usize, total_free_used: &mut [u64; 3]);
    fn nvmlDeviceGetMemoryInfo_v2(device: usize, memory: &mut MemoryInfo);
    fn nvmlDeviceGetComputeRunningProcesses(device: usize, count: &mut u32, none: Option<&mut u8>);
    fn nvmlDeviceGetGraphicsRunningProcesses(device: usize, count: &mut u32, none: Option<&mut u8>);
}

const INSUFFICIENT_SIZE: i32 = 7;
const VIRTUALIZATION_VGPU: u32 = 2;

#[derive(Default)]
#[repr(C)]
struct MemoryInfo {
    version: u32,
    total_reserved_free: [u64; 3],
    used: u64,
}

pub fn describe(card: &CudaCard) -> Result<()> {
    let (nvml, mut whole, mut version) = (DriverLibrary::open(c"libnvidia-ml.so.1")?, 0, [0; _]);
    nvml.nvmlInit_v2()?;
    nvml.nvmlSystemGetDriverVersion(&mut version, TEXT_SIZE)?;
    report(Figure::Driver, line(&version));
    nvml.nvmlDeviceGetHandleByPciBusId_v2(&text(&card.bus_id()?), &mut whole)?;
    let mut mode = 0;
    let is_virtual = nvml.nvmlDeviceGetVirtualizationMode(whole, &mut mode).is_ok()
        && mode == VIRTUALIZATION_VGPU;
    report(Figure::Vgpu, u8::from(is_virtual));
    report(Figure::MemoryAnswer, code(nvml.nvmlDeviceGetMemoryInfo(whole, &mut [0; 3])));
    report(Figure::ProcessesAnswer, code(processes(&nvml, whole).map(drop)));

    // A vGPU's size is the whole device's, even when a slice lies behind it.
    let slice = slice(&nvml, card).ok().filter(|_| !is_virtual);
    report(Figure::Mig, u8::from(slice.is_some()));
    let device = slice.unwrap_or(whole);
    if let Ok(count) = processes(&nvml, device) {
        report(Figure::Processes, count);
    }
    let mut memory = [0; 3];
    nvml.nvmlDeviceGetMemoryInfo(device, &mut memory)?;
    report(Figure::Total, memory[0]);
    let mut newer =
        MemoryInfo { version: size_of::<MemoryInfo>() as u32 | 2 << 24, ..MemoryInfo::default() };
    // Drivers that lack the second version leave their reserve out of the first.
    let has_newer = nvml.nvmlDeviceGetMemoryInfo_v2(device, &mut newer).is_ok();
    report(Figure::Used, if has_newer { newer.used } else { memory[2] });
    Ok(())
}

fn slice(nvml: &DriverLibrary, card: &CudaCard) -> Result<usize> {
    let mut slice = 0;
    nvml.nvmlDeviceGetHandleByUUID(&text(&format!("MIG-{}", card.uuid()?)), &mut slice)?;
    Ok(slice)
}

/// Asked with no room for the lists, NVML gives their lengths.
fn processes(nvml: &DriverLibrary, device: usize) -> std::result::Result<u32, CallFailure> {
    let (mut compute, mut graphics) = (0, 0);
    match nvml.nvmlDeviceGetComputeRunningProcesses(device, &mut compute, None) {
        Err(failure) if failure.code != Some(INSUFFICIENT_SIZE) => return Err(failure),
        _ => drop(nvml.nvmlDeviceGetGraphicsRunningProcesses(device, &mut graphics, None)),
    }
    Ok(compute + graphics)
}

fn code(answer: std::result::Result<(), CallFailure>) -> i32 {
    answer.map_or_else(|failure| failure.code.unwrap_or(-1), |()| 0)
}

fn text(short: &str) -> NameBuffer {
    std::array::from_fn(|position| short.as_bytes().get(position).copied().unwrap_or(0))
}
