//! Machine code for one architecture: an ELF file whose `.nv.info` sections describe the kernels.
//!
//! NVIDIA does not document the attributes. Their names are those that `cuobjdump -elf` prints.

use std::collections::{BTreeMap, BTreeSet};

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use tightfit_model::module_code::{Entry, Format, Global, KernelCode, Parameter, Reach, Storage};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{Bytes, ComputeCapability, DeviceRuntime};

use super::call_tree::{self, CallNode, INDIRECT};
use super::field;

const EIATTR_MAX_THREADS: u8 = 0x05;
const EIATTR_EXTERNS: u8 = 0x0f;
const EIATTR_REQNTID: u8 = 0x10;
const EIATTR_FRAME_SIZE: u8 = 0x11;
const EIATTR_MIN_STACK_SIZE: u8 = 0x12;
const EIATTR_KPARAM_INFO: u8 = 0x17;
const EIATTR_REGCOUNT: u8 = 0x2f;
const EIATTR_KPARAM_INFO_V2: u8 = 0x45;
const EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET: u8 = 0x09;

/// The stack size of a kernel that recurses.
const UNKNOWN_STACK: u32 = u32::MAX;

/// Marks a kernel, in a symbol's `st_other`.
const STO_CUDA_ENTRY: u8 = 0x10;

/// Marks a managed variable, in a symbol's `st_other`.
const STO_CUDA_MANAGED: u8 = 0x04;

/// From 9.0 on, a linked kernel's shared section starts with this much for the system.
const RESERVED_SHARED: Bytes = Bytes::kib(1);

/// What the sections say about the code in one `.text` section.
#[derive(Clone, Default)]
struct TextSection {
    size: Bytes,
    shared: Bytes,
    parameters: BTreeMap<u16, Parameter>,
    /// The external symbols that the code uses, which include any kernels that it can launch.
    externs: Vec<usize>,
    launch_bound: Option<u32>,
}

/// What `.nv.info` says about a kernel, with all that it calls.
#[derive(Clone, Copy, Default)]
struct KernelTotals {
    stack: Option<Bytes>,
    registers: Option<u32>,
}

/// A section of variables.
#[derive(Clone, Default)]
struct DataSection<'a> {
    /// `None` if this is not a section of variables. Empty if its variables start as zeros.
    bytes: Option<&'a [u8]>,
    is_constant: bool,
    /// The offsets at which the loader writes an address.
    relocated: BTreeSet<u64>,
}

impl DataSection<'_> {
    fn initial(&self, start: u64, size: u64) -> Option<&[u8]> {
        let end = start.checked_add(size)?;
        match self.bytes? {
            [] => Some(&[]),
            _ if self.relocated.range(start..end).next().is_some() => None,
            bytes => bytes.get(start as usize..end as usize),
        }
    }
}

/// Limits the bytes read in all. Names and sections may overlap, so a small file could otherwise
/// cause endless reading and copying.
struct ReadBudget(usize);

impl ReadBudget {
    fn spend<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        self.0 = self.0.checked_sub(bytes.len())?;
        Some(bytes)
    }
}

pub(super) fn read(image: &[u8]) -> Option<Entry> {
    let header = FileHeader64::<Le>::parse(image).ok()?;
    if header.e_machine(Le) != elf::EM_CUDA {
        return None;
    }
    let sections = header.sections(Le, image).ok()?;
    let symbols = sections.symbols(Le, image, elf::SHT_SYMTAB).ok()?;
    let mut budget = ReadBudget(image.len().saturating_mul(4));
    let mut entry = super::empty_entry(Format::Cubin, architecture(header));
    let mut texts = vec![TextSection::default(); sections.len()];
    let mut datas = vec![DataSection::default(); sections.len()];
    let mut functions = vec![CallNode::default(); symbols.len()];
    let mut totals = vec![KernelTotals::default(); symbols.len()];

    for (index, section) in sections.enumerate() {
        let name = budget.spend(sections.section_name(Le, section).ok()?)?;
        let mut data = || budget.spend(section.data(Le, image).ok()?);
        let (size, owner) = (Bytes(section.sh_size(Le)), section.sh_info(Le) as usize);
        match name {
            b".nv.global" | b".nv.global.init" | b".nv.constant3" => {
                entry.globals_size += size;
                entry.constants += size * u64::from(name == b".nv.constant3");
                datas[index.0].bytes = Some(if name == b".nv.global" { &[] } else { data()? });
                datas[index.0].is_constant = name == b".nv.constant3";
            }
            b".rel.nv.global.init"
            | b".rela.nv.global.init"
            | b".rel.nv.constant3"
            | b".rela.nv.constant3" => {
                let entries =
                    data()?.chunks_exact(if name.starts_with(b".rela") { 24 } else { 16 });
                let offsets = entries.filter_map(|entry| field(entry, 0).map(u64::from_le_bytes));
                datas.get_mut(owner)?.relocated.extend(offsets);
            }
            b".nv.info" => read_frames(data()?, &mut functions, &mut totals)?,
            // Only `-G` adds this section. The other debug sections also come with `-lineinfo`.
            b".nv_debug_info_reg_sass" => entry.is_debug = true,
            b".nv.callgraph" => read_calls(data()?, &mut functions),
            b".nv.compat" => {
                let mut attributes = attributes(data()?)?.into_iter();
                if attributes.any(|found| found == (EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET, &[1, 0]))
                {
                    entry.reach = Reach::Exact;
                }
            }
            _ if name.starts_with(b".text.") => {
                texts[index.0].size = size;
                entry.code += size;
            }
            _ if name.starts_with(b".nv.info.") => texts.get_mut(owner)?.describe(data()?)?,
            _ if name.starts_with(b".nv.shared.") => texts.get_mut(owner)?.shared = size,
            _ => {}
        }
    }

    let mut kernels = Vec::new();
    for (index, symbol) in symbols.enumerate() {
        if symbol.st_type() == elf::STT_SECTION {
            continue;
        }
        let name = budget.spend(symbols.symbol_name(Le, symbol).ok()?)?;
        let Some(section) = symbols.symbol_section(Le, symbol, index).ok()? else {
            functions[index.0].own.runtime = call_tree::runtime_of(name);
            continue;
        };
        let name = || String::from_utf8_lossy(name).into_owned();
        let data = datas.get(section.0)?;
        if data.bytes.is_some() {
            let storage = match symbol.st_other().0 & STO_CUDA_MANAGED {
                _ if data.is_constant => Storage::Constant,
                0 => Storage::Global,
                _ => Storage::Managed,
            };
            let size = symbol.st_size(Le);
            let initial = data.initial(symbol.st_value(Le), size).and_then(|it| budget.spend(it));
            let initial = initial.map(<[u8]>::to_vec);
            entry.globals.push(Global { name: name(), size: Bytes(size), storage, initial });
        } else if symbol.st_type() == elf::STT_FUNC && symbol.st_other().0 & STO_CUDA_ENTRY != 0 {
            let mut text = std::mem::take(&mut texts[section.0]);
            functions[index.0].callees.append(&mut text.externs);
            functions[index.0].is_kernel = true;
            kernels.push((index.0, name(), text));
        }
    }

    let needs = call_tree::needs(&functions);
    let linked = header.e_type(Le) != elf::ET_REL;
    let reserved =
        if linked && entry.architecture.major >= 9 { RESERVED_SHARED } else { Bytes::ZERO };
    // Only a linked cubin states the total for a kernel's call tree.
    let frame = |symbol: usize| totals[symbol].stack.unwrap_or(needs[symbol].frame);
    let launched = call_tree::launched(&functions, frame);
    let kernel = |(symbol, name, text): (usize, String, TextSection)| KernelCode {
        name,
        frame: frame(symbol),
        parameters: text.parameters.into_values().collect(),
        static_shared_memory: text.shared - reserved,
        code: text.size,
        runtime: needs[symbol].runtime,
        block: BlockNeeds { registers: totals[symbol].registers, launch_bound: text.launch_bound },
        launched_frame: launched[symbol],
        spills: Bytes::ZERO,
    };
    entry.kernels = kernels.into_iter().map(kernel).collect();
    entry.kernels.sort_by(|a, b| a.name.cmp(&b.name));
    entry.runtime = needs.iter().map(|needs| needs.runtime).max().unwrap_or(DeviceRuntime::None);
    Some(entry)
}

/// The layout of the flags changed with ABI version 8, as LLVM's `EF_CUDA_*` constants show.
fn architecture(header: &FileHeader64<Le>) -> (ComputeCapability, Reach) {
    let flags = header.e_flags(Le).0;
    let (number, exact) = match header.e_ident().abi_version {
        ..8 => (flags & 0xff, flags & 0x800 != 0),
        8.. => (flags >> 8 & 0xff, flags & 0x8 != 0),
    };
    (super::architecture(number), if exact { Reach::Exact } else { Reach::Portable })
}

/// Each attribute's number and value.
fn attributes(mut data: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    const EIFMT_SVAL: u8 = 4;
    let mut found = Vec::new();
    while let Some((head, rest)) = data.split_first_chunk::<4>() {
        let value;
        (value, data) = match *head {
            [EIFMT_SVAL, _, low, high] => {
                rest.split_at_checked(u16::from_le_bytes([low, high]).into())?
            }
            _ => (&head[2..], rest),
        };
        found.push((head[1], value));
    }
    Some(found)
}

fn word(value: &[u8], position: usize) -> Option<u32> {
    field(value, position * 4).map(u32::from_le_bytes)
}

fn read_frames(data: &[u8], functions: &mut [CallNode], totals: &mut [KernelTotals]) -> Option<()> {
    for (attribute, value) in attributes(data)? {
        if let EIATTR_FRAME_SIZE | EIATTR_MIN_STACK_SIZE | EIATTR_REGCOUNT = attribute {
            let (symbol, number) = (word(value, 0)? as usize, word(value, 1)?);
            let size = (number != UNKNOWN_STACK).then_some(Bytes(number.into()));
            match attribute {
                EIATTR_FRAME_SIZE => {
                    functions.get_mut(symbol)?.own.frame = size.unwrap_or_default()
                }
                EIATTR_REGCOUNT => totals.get_mut(symbol)?.registers = Some(number),
                _ => totals.get_mut(symbol)?.stack = size,
            }
        }
    }
    Some(())
}

/// The section holds lists of pairs of numbers. Each list starts with the pair (0, kind), where the
/// kind is negative.
fn read_calls(data: &[u8], functions: &mut [CallNode]) {
    const CALLS: i32 = -1;
    const ADDRESS_TAKEN: i32 = -2;
    const CALLS_INDIRECTLY: i32 = -3;
    let mut list = CALLS;
    for (symbol, value) in data.chunks_exact(8).filter_map(|pair| word(pair, 0).zip(word(pair, 1)))
    {
        let (caller, callee) = match (symbol as usize, list) {
            (0, _) => {
                list = value.cast_signed();
                continue;
            }
            (symbol, CALLS) => (symbol, value as usize),
            (symbol, ADDRESS_TAKEN) => (INDIRECT, symbol),
            (symbol, CALLS_INDIRECTLY) => (symbol, INDIRECT),
            _ => continue,
        };
        if let Some(function) = functions.get_mut(caller) {
            function.callees.push(callee);
        }
    }
}

impl TextSection {
    fn describe(&mut self, data: &[u8]) -> Option<()> {
        for (attribute, value) in attributes(data)? {
            match attribute {
                EIATTR_EXTERNS => {
                    let symbols = (0..).map_while(|position| word(value, position));
                    self.externs.extend(symbols.map(|symbol| symbol as usize));
                }
                EIATTR_MAX_THREADS | EIATTR_REQNTID => {
                    let sides = (0..3).filter_map(|position| word(value, position));
                    self.launch_bound = Some(sides.fold(1, u32::saturating_mul));
                }
                EIATTR_KPARAM_INFO | EIATTR_KPARAM_INFO_V2 => {
                    let (place, bits) = (word(value, 1)?, word(value, 2)?);
                    let size =
                        if attribute == EIATTR_KPARAM_INFO { bits >> 18 } else { bits & 0xffff };
                    self.parameters.insert(place as u16, Parameter { offset: place >> 16, size });
                }
                _ => {}
            }
        }
        Some(())
    }
}
