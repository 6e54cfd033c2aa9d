//! Puts the CUDA shim in the driver's place.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::mem::offset_of;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{FileHeader64, SHT_DYNSYM, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{NativeEndian, ReadCache, ReadRef};
use tightfit_model::{ComputeCapability, Place, Setup, Vendor};
use tightfit_protocol::libraries::{AUDIT, CUDA, CUDA_DRIVER, dry_cuda};

use super::Stage;

/// Set to `off` for a program that cannot stand `LD_AUDIT`.
const AUDIT_VARIABLE: &str = "TIGHTFIT_AUDIT";

/// With an audit library, glibc sizes thread-local storage before it has seen the program's
/// libraries, and one such as jemalloc then finds too little. For a larger one, the audit library
/// starts the program again.
const SPARE_STORAGE: &str = "glibc.rtld.optional_static_tls=8192";

type Elf = FileHeader64<NativeEndian>;

/// The architectures for which a driver would compile PTX. On a GPU, the host's gives the frames.
pub fn compiled_for(setup: &Setup) -> Vec<ComputeCapability> {
    let devices = setup.target.devices.iter();
    let cards = devices.filter(|it| it.vendor == Vendor::Nvidia && setup.place != Place::Gpu);
    Vec::from_iter(BTreeSet::from_iter(cards.map(|card| card.compute_capability)))
}

pub fn install(stage: &mut Stage, setup: &Setup) -> Result<()> {
    if std::env::var_os(AUDIT_VARIABLE).is_none_or(|value| value != "off") {
        let audit = stage.add(&AUDIT)?;
        stage.leave_outer_run("LD_AUDIT", AUDIT.soname);
        stage.prepend("LD_AUDIT", audit);
        stage.prepend("GLIBC_TUNABLES", SPARE_STORAGE);
    }
    let mut shim = tightfit_shims::code(&CUDA).to_vec();
    match &stage.gpu.cuda {
        _ if setup.place != Place::Gpu => {
            for library in dry_cuda(std::env::consts::ARCH) {
                stage.add(library)?;
            }
        }
        Some(driver) => {
            // This shim would then be loaded as its own driver.
            let is_a_shim = driver.with_file_name(CUDA_DRIVER.soname).exists();
            ensure!(!is_a_shim, "a run on a GPU cannot happen inside another run");
            hide_what_is_missing(&mut shim, driver)
                .with_context(|| format!("cannot read the CUDA driver {}", driver.display()))?;
            symlink(driver, stage.path_for(&CUDA_DRIVER))?;
        }
        None => return Ok(()),
    }
    symlink(CUDA.soname, stage.add_as(&CUDA, &shim)?.with_extension(""))?;
    // Drivers differ in their default, and the peak must not.
    stage.set_default("CUDA_MODULE_LOADING", "LAZY");
    Ok(())
}

/// Programs look for an entry point to learn what the driver can do, so the shim must not offer
/// one that an older driver lacks. The loader passes over a symbol whose value is zero.
fn hide_what_is_missing(shim: &mut [u8], driver: &Path) -> Result<()> {
    let driver = ReadCache::new(File::open(driver)?);
    let offered: HashSet<_> = exports(&driver)?.into_iter().map(|(name, _)| name).collect();
    for (name, position) in exports(&*shim)? {
        if name.starts_with(b"cu") && !offered.contains(&name) {
            shim[position + offset_of!(Sym64<NativeEndian>, st_value)..][..8].fill(0);
        }
    }
    Ok(())
}

/// The name of each symbol that a library defines, and where its entry lies in the file.
fn exports<'a>(library: impl ReadRef<'a>) -> Result<Vec<(Vec<u8>, usize)>> {
    let sections = Elf::parse(library)?.sections(NativeEndian, library)?;
    let table = sections.symbols(NativeEndian, library, SHT_DYNSYM)?;
    let start = sections.section(table.section())?.sh_offset(NativeEndian) as usize;
    let defined = table.iter().enumerate().filter(|(_, symbol)| !symbol.is_undefined(NativeEndian));
    let describe = |(index, symbol): (usize, &Sym64<_>)| {
        Ok((table.symbol_name(NativeEndian, symbol)?.to_vec(), start + index * size_of_val(symbol)))
    };
    defined.map(describe).collect()
}
