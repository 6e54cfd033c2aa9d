//! A library that the loader has just mapped. None of its code has run, and nothing is bound to it.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use tightfit_client::sys::{self, PROT_READ, PROT_WRITE, PT_LOAD, ProgramHeader};

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_FLAGS: usize = 30;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DF_STATIC_TLS: usize = 0x10;
const PT_TLS: u32 = 7;

/// Marks a symbol's older versions.
const HIDDEN_VERSION: u16 = 0x8000;

/// The leading fields of `link_map`. Only the loader makes one.
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    path: *const c_char,
    dynamic: *const [usize; 2],
}

/// `Elf64_Sym`.
#[repr(C)]
struct ElfSymbol {
    name: u32,
    kind: u32,
    value: usize,
    size: usize,
}

impl LinkMap {
    /// The file's path, which is empty for the program itself.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader keeps the name for as long as the library.
        unsafe { sys::bytes_at(self.path) }
    }

    fn tagged(&self, wanted: usize) -> Option<usize> {
        // SAFETY: the dynamic section ends with a tag of 0.
        let entries = (0..).map_while(|at| unsafe { self.dynamic.wrapping_add(at).as_ref() });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == wanted).map(|it| it[1])
    }

    /// The address of a table. The loader has already added the bias, unless the dynamic section is
    /// read-only.
    fn table<T>(&self, tag: usize) -> Option<*mut T> {
        self.tagged(tag).map(|at| (if at < self.bias { at + self.bias } else { at }) as *mut T)
    }

    /// Empty for a file whose first page is not at its bias, such as the program itself.
    fn headers(&self) -> &[ProgramHeader] {
        let start = self.bias as *const u8;
        // SAFETY: the page is mapped, and the offsets are those of `Elf64_Ehdr`.
        unsafe {
            if !sys::is_mapped(self.bias, 64) || *start.cast::<[u8; 4]>() != *b"\x7fELF" {
                return &[];
            }
            let first = start.add(*start.add(32).cast::<usize>());
            slice::from_raw_parts(first.cast(), (*start.add(56).cast::<u16>()).into())
        }
    }

    /// How much static thread-local storage the library needs, which must exist from the start.
    pub fn static_storage(&self) -> Option<usize> {
        self.tagged(DT_FLAGS).filter(|flags| flags & DF_STATIC_TLS != 0 && self.bias != 0)?;
        Some(self.headers().iter().find(|header| header.kind == PT_TLS)?.memory_size)
    }

    /// The current version of an export, by the table that `DT_GNU_HASH` names.
    fn export(&self, name: &CStr) -> Option<*mut ElfSymbol> {
        let (table, names) = (self.table::<u32>(DT_GNU_HASH)?, self.table::<c_char>(DT_STRTAB)?);
        let (symbols, versions) =
            (self.table::<ElfSymbol>(DT_SYMTAB)?, self.table::<u16>(DT_VERSYM)?);
        let step = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        let hash = name.to_bytes().iter().fold(5381, step) as usize;
        // SAFETY: these are the loader's own tables, read as it reads them.
        unsafe {
            let [bucket_count, first, filter_words] = [0, 1, 2].map(|at| *table.add(at) as usize);
            let buckets = table.add(4 + 2 * filter_words);
            let mut index = *buckets.add(hash.checked_rem(bucket_count)?) as usize;
            loop {
                let is_last = *buckets.add(bucket_count + index.checked_sub(first)?) & 1 == 1;
                let own = CStr::from_ptr(names.add((*symbols.add(index)).name as usize));
                if own == name && *versions.add(index) & HIDDEN_VERSION == 0 {
                    return Some(symbols.add(index));
                }
                if is_last {
                    return None;
                }
                index += 1;
            }
        }
    }

    /// Changes the address that the library exports under a name. The loader's own hook on bindings
    /// would miss the calls that do not go through a PLT, which are all of a Rust program's.
    pub fn replace_export(&self, name: &CStr, swap: fn(usize) -> usize) -> Option<()> {
        let symbol = self.export(name)?;
        let offset = symbol.addr() - self.bias;
        let holds = |it: &&ProgramHeader| offset.wrapping_sub(it.address) < it.memory_size;
        let segment = self.headers().iter().filter(|it| it.kind == PT_LOAD).find(holds)?;
        // ELF's flags for reading, writing and running are in the reverse order of `mprotect`'s.
        let before = (segment.flags.reverse_bits() >> 29).cast_signed();
        let page = symbol.addr() - symbol.addr() % sys::getpagesize() as usize;
        let (start, length) = (page as *mut c_void, symbol.addr() + size_of::<ElfSymbol>() - page);
        // SAFETY: the mapping is private, and the loader has one thread that could read the symbol.
        unsafe {
            if sys::mprotect(start, length, PROT_READ | PROT_WRITE) != 0 {
                return None;
            }
            (*symbol).value = swap(self.bias + (*symbol).value).wrapping_sub(self.bias);
            sys::mprotect(start, length, before);
        }
        Some(())
    }
}
