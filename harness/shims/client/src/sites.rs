//! Where a request came from: the call, the kernel, and at times the program's call stack.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use tightfit_model::{Caller, Event, Site};
use tightfit_protocol::libraries;

use crate::ledger::LedgerGuard;
use crate::{python, sys};

const DEEPEST_STACK: usize = 48;

/// The entry point that the program called, by the name that its documentation uses.
#[derive(Clone, Copy, Debug)]
pub struct ApiCall<'a> {
    pub name: &'static str,
    pub kernel: Option<&'a str>,
}

impl From<&'static str> for ApiCall<'_> {
    #[inline]
    fn from(name: &'static str) -> Self {
        Self { name, kernel: None }
    }
}

/// The call, its kernel, the return addresses, and the Python callers.
type SiteKey = (&'static str, Option<String>, Vec<usize>, Vec<Caller>);

/// Numbers each site once, so that events carry only the number.
#[derive(Default)]
pub(crate) struct Sites {
    /// A quick list of the sites with no kernel and no stack, of which a program has few.
    plain: Vec<(&'static str, u32)>,
    all: HashMap<SiteKey, u32>,
}

impl Sites {
    /// The site's number. A new site is recorded.
    #[inline(always)]
    pub fn number(&mut self, call: ApiCall, with_stack: bool, ledger: &mut LedgerGuard) -> u32 {
        let is_plain = !with_stack && call.kernel.is_none();
        let known = || self.plain.iter().rfind(|(name, _)| ptr::eq(*name, call.name));
        match is_plain.then(known).flatten() {
            Some(&(_, number)) => number,
            None => self.look_up(call, with_stack, ledger),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, call: ApiCall, with_stack: bool, ledger: &mut LedgerGuard) -> u32 {
        let (mut addresses, mut script) = (Vec::new(), Vec::new());
        if with_stack {
            ledger.reserve_and_unlock();
            (addresses, script) = (return_addresses(), python::stack());
        }
        let (next, kernel) = (self.all.len() as u32, call.kernel.map(str::to_owned));
        let detail = (call.name, kernel.clone(), addresses.clone(), script.clone());
        let number = *self.all.entry(detail).or_insert(next);
        if !with_stack && kernel.is_none() {
            self.plain.push((call.name, number));
        }
        if number == next {
            let mut stack = locate(&addresses);
            if !script.is_empty() {
                // The interpreter's and the framework's own code say nothing that the script does
                // not.
                stack.retain(|caller| !python::is_installed(&caller.module));
                stack.extend(script);
            }
            ledger
                .record(&Event::Site { site: Site { call: call.name.to_owned(), kernel, stack } });
        }
        number
    }
}

/// The name of the program or library that made the current call, looking past our own libraries.
pub fn calling_file() -> String {
    let stack = locate(&return_addresses());
    let mut files = stack.iter().filter_map(|caller| caller.module.rsplit('/').next());
    let is_ours = |file: &str| libraries::all().any(|library| library.soname == file);
    files.find(|file| !is_ours(file)).unwrap_or("the program").to_owned()
}

/// The name of the loaded file that holds an address. `None` for the heap.
pub fn file_holding(address: usize) -> Option<String> {
    Some(locate(&[address]).pop()?.module.rsplit('/').next()?.to_owned())
}

fn return_addresses() -> Vec<usize> {
    unsafe extern "C" fn visit(context: *mut c_void, addresses: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live context and the vector that we gave it.
        let (address, addresses) =
            unsafe { (sys::_Unwind_GetIP(context), &mut *addresses.cast::<Vec<usize>>()) };
        addresses.push(address);
        c_int::from(addresses.len() == DEEPEST_STACK)
    }
    let mut addresses = Vec::with_capacity(DEEPEST_STACK);
    // SAFETY: `visit` matches the data.
    unsafe { sys::_Unwind_Backtrace(visit, (&raw mut addresses).cast()) };
    addresses
}

/// Turns addresses into modules and offsets, leaving out the callers inside the shim.
///
/// `dladdr` could deadlock here: it waits for the loader's lock, and a thread that calls the driver
/// from inside `dlopen` holds that lock while it waits for ours.
fn locate(addresses: &[usize]) -> Vec<Caller> {
    type Lookups = Vec<(usize, Option<Caller>)>;
    unsafe extern "C" fn visit(
        object: *const sys::LoadedObject,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a live object with that many headers, and our own data.
        let (object, headers, name, search) = unsafe {
            let object = &*object;
            let headers = slice::from_raw_parts(object.headers, object.header_count.into());
            (object, headers, sys::bytes_at(object.name), &mut *search.cast::<Lookups>())
        };
        let holds = |address: usize| {
            let offset = address.wrapping_sub(object.bias);
            headers.iter().any(|header| {
                header.kind == sys::PT_LOAD
                    && offset.wrapping_sub(header.address) < header.memory_size
            })
        };
        if !holds(locate as *const () as usize) {
            for (address, caller) in search.iter_mut().filter(|(address, _)| holds(*address)) {
                let module = match name {
                    [] => std::env::current_exe().unwrap_or_default().display().to_string(),
                    name => String::from_utf8_lossy(name).into_owned(),
                };
                *caller =
                    Some(Caller { module, offset: (*address - object.bias) as u64, symbol: None });
            }
        }
        0
    }
    let mut search: Lookups = addresses.iter().map(|&address| (address, None)).collect();
    if !search.is_empty() {
        // SAFETY: `visit` matches the data.
        unsafe { sys::dl_iterate_phdr(visit, (&raw mut search).cast()) };
    }
    search.into_iter().filter_map(|(_, caller)| caller).collect()
}
