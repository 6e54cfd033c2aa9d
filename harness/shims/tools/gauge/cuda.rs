//! The card as CUDA sees it: <https://docs.nvidia.com/cuda/cuda-driver-api/>.

use tightfit_model::layout::PAGE;
use tightfit_protocol::gauge::{Figure, uuid_text};

use crate::library::{CallFailure, DriverLibrary, NameBuffer, TEXT_SIZE, functions, line};
use crate::{Result, report};

functions! {
    fn cuInit(flags: u32);
    fn cuDeviceGetCount(count: &mut i32);
    fn cuDeviceGet(device: &mut i32, ordinal: i32);
    fn cuDeviceGetName(name: &mut NameBuffer, size: u32, device: i32);
    fn cuDeviceGetUuid(uuid: &mut [u8; 16], device: i32);
    fn cuDeviceGetUuid_v2(uuid: &mut [u8; 16], device: i32);
    fn cuDeviceTotalMem_v2(bytes: &mut usize, device: i32);
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32);
    fn cuCtxCreate_v2(context: &mut usize, flags: u32, device: i32);
    fn cuCtxGetLimit(value: &mut usize, limit: u32);
    fn cuDriverGetVersion(version: &mut i32);
    fn cuCtxSetLimit(limit: u32, value: usize);
    fn cuMemGetInfo_v2(free: &mut usize, total: &mut usize);
    fn cuMemAlloc_v2(address: &mut u64, bytes: usize);
    fn cuDevicePrimaryCtxRetain(context: &mut usize, device: i32);
    fn cudaMalloc(address: &mut usize, bytes: usize);
    fn cudaFree(address: usize);
}

const OUT_OF_MEMORY: i32 = 2;
const LIMIT_STACK: u32 = 0;

/// `CUdevice_attribute`.
const ATTRIBUTES: [(Figure, u32); 14] = [
    (Figure::SmCount, 16),
    (Figure::Integrated, 18),
    (Figure::ThreadsPerSm, 39),
    (Figure::Major, 75),
    (Figure::Minor, 76),
    (Figure::Managed, 83),
    (Figure::SharedMemory, 97),
    (Figure::Vmm, 102),
    (Figure::Pools, 115),
    (Figure::ComputeMode, 20),
    (Figure::L2Cache, 38),
    (Figure::ClockKhz, 13),
    (Figure::MemoryClockKhz, 36),
    (Figure::MemoryBusBits, 37),
];
const PCI_DOMAIN_BUS_DEVICE: [u32; 3] = [50, 33, 34];

pub struct CudaCard {
    driver: DriverLibrary,
    device: i32,
}

impl CudaCard {
    pub fn open() -> Result<Self> {
        let (driver, mut device) = (DriverLibrary::open(c"libcuda.so.1")?, 0);
        driver.cuInit(0)?;
        driver.cuDeviceGet(&mut device, 0)?;
        Ok(Self { driver, device })
    }

    pub fn describe(&self) -> Result<()> {
        let (mut count, mut name, mut memory) = (0, [0; _], 0);
        self.driver.cuDeviceGetCount(&mut count)?;
        self.driver.cuDeviceGetName(&mut name, TEXT_SIZE, self.device)?;
        self.driver.cuDeviceTotalMem_v2(&mut memory, self.device)?;
        report(Figure::Cards, count);
        report(Figure::Name, line(&name));
        report(Figure::Memory, memory);
        let mut version = 0;
        self.driver.cuDriverGetVersion(&mut version)?;
        report(Figure::CudaVersion, version);
        for (name, attribute) in ATTRIBUTES {
            // A driver that does not know an attribute lacks the feature, so report 0.
            report(name, self.attribute(attribute).unwrap_or(0));
        }
        Ok(())
    }

    fn attribute(&self, attribute: u32) -> Result<i32> {
        let mut value = 0;
        self.driver.cuDeviceGetAttribute(&mut value, attribute, self.device)?;
        Ok(value)
    }

    pub fn bus_id(&self) -> Result<String> {
        let [domain, bus, device] = PCI_DOMAIN_BUS_DEVICE.map(|part| self.attribute(part));
        Ok(format!("{:08x}:{:02x}:{:02x}.0", domain?, bus?, device?))
    }

    pub fn uuid(&self) -> Result<String> {
        self.uuid_of(self.device)
    }

    /// For a MIG slice this is the slice's UUID, and not its card's.
    fn uuid_of(&self, device: i32) -> Result<String> {
        let mut uuid = [0; 16];
        let newer = self.driver.cuDeviceGetUuid_v2(&mut uuid, device);
        newer.or_else(|_| self.driver.cuDeviceGetUuid(&mut uuid, device))?;
        Ok(uuid_text(uuid))
    }

    /// Prints each card's memory and name, and makes a context as most programs do.
    pub fn try_out(&self) -> Result<()> {
        let (mut count, mut name, mut memory) = (0, [0; _], 0);
        self.driver.cuDeviceGetCount(&mut count)?;
        for device in 0..count {
            self.driver.cuDeviceTotalMem_v2(&mut memory, device)?;
            self.driver.cuDeviceGetName(&mut name, TEXT_SIZE, device)?;
            println!("{memory} {}", line(&name));
        }
        Ok(self.driver.cuDevicePrimaryCtxRetain(&mut 0, self.device)?)
    }

    pub fn list(&self) -> Result<()> {
        let mut count = 0;
        self.driver.cuDeviceGetCount(&mut count)?;
        let uuids: Vec<_> = (0..count).map(|device| self.uuid_of(device)).collect::<Result<_>>()?;
        report(Figure::Uuids, uuids.join(","));
        Ok(())
    }

    /// The new context becomes current, and lasts as long as the process.
    pub fn create_context(&self) -> Result<()> {
        Ok(self.driver.cuCtxCreate_v2(&mut 0, 0, self.device)?)
    }

    fn free(&self) -> Result<usize> {
        let mut free = 0;
        self.driver.cuMemGetInfo_v2(&mut free, &mut 0)?;
        Ok(free)
    }

    /// CUDA reports no free memory before the first context, so we measure what a second one takes.
    pub fn measure(&self, fill: bool) -> Result<()> {
        self.create_context()?;
        report(Figure::FreeWithOneContext, self.free()?);
        self.create_context()?;
        report(Figure::FreeWithTwoContexts, self.free()?);
        let mut frame = 0;
        self.driver.cuCtxGetLimit(&mut frame, LIMIT_STACK)?;
        report(Figure::Frame, frame);
        self.driver.cuCtxSetLimit(LIMIT_STACK, 2 * frame)?;
        report(Figure::FreeWithDoubleFrame, self.free()?);
        if fill {
            report(Figure::FreeWhenFull, self.fill(0)?);
        }
        Ok(())
    }

    /// Allocates until no more than `left` is free, or until no page can be had. Returns what is
    /// then free.
    pub fn fill(&self, left: usize) -> Result<usize> {
        let page = PAGE.0 as usize;
        let (mut free, mut most) = (self.free()?, usize::MAX);
        while free > left && most > 0 {
            // Take half at a time, so that the driver's page tables cannot push us past `left`.
            let pages = ((free - left) / page / 2).clamp(1, most);
            match self.driver.cuMemAlloc_v2(&mut 0, pages * page) {
                Ok(()) => {}
                Err(CallFailure { code: Some(OUT_OF_MEMORY), .. }) => {
                    most = pages / 2;
                    continue;
                }
                Err(failure) => return Err(failure.into()),
            }
            let before = std::mem::replace(&mut free, self.free()?);
            if free >= before {
                return Err("allocating does not lower the card's free memory".into());
            }
        }
        Ok(free)
    }
}

pub fn try_runtime(runtime: &DriverLibrary) -> Result<()> {
    let mut address = 0;
    runtime.cudaMalloc(&mut address, 4 << 20)?;
    Ok(runtime.cudaFree(address)?)
}
