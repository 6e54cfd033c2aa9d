//! A module's variables. Each context has its own copy, except of the managed ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use tightfit_cuda_abi::{Address, Code, NOT_FOUND};
use tightfit_model::module_code::{Entry, Global, Storage};

use tightfit_ptx::LinkedProgram;

use crate::arena::Arena;
use crate::context::{Context, current};
use crate::space::{self, BLOCK, MemoryRegion, RegionKind};
use crate::transfer;

/// A region that links to all of a module's variables in one context, so that a skipped kernel
/// reaches them as it would through a table of pointers.
pub struct Root {
    pub life: usize,
    pub address: Address,
}

pub static ROOTS: Arena<Root> = Arena::new();

/// A variable is given memory when the host first asks for it, because most are never asked for.
#[derive(Default)]
pub struct Variables {
    /// Each variable's address, by its context's `life` (0 for a managed variable) and its name.
    placed: BTreeMap<(usize, String), Address>,
    roots: BTreeMap<usize, &'static Root>,
    /// On the CPU, the address of every variable of the module's PTX, by the context's life.
    tables: BTreeMap<usize, Arc<[u64]>>,
}

impl Variables {
    pub fn root(
        &mut self,
        entry: &Entry,
        context: &'static Context,
    ) -> Result<&'static Root, Code> {
        let life = context.life();
        if let Some(root) = self.roots.get(&life) {
            return Ok(root);
        }
        let managed = entry.globals.iter().filter(|global| global.storage == Storage::Managed);
        let links = managed.map(|global| self.managed(global)).collect::<Result<_, _>>()?;
        let address = space::take(1, RegionKind::Variable, Some(context))?;
        space::open().buffer(address).ok_or(NOT_FOUND)?.links = links;
        let root = ROOTS.add(Root { life, address })?;
        self.roots.insert(life, root);
        Ok(root)
    }

    /// Places all of a program's variables, since a kernel that runs may use any.
    pub fn table(
        &mut self,
        program: &LinkedProgram,
        context: &'static Context,
    ) -> Result<Arc<[u64]>, Code> {
        if let Some(table) = self.tables.get(&context.life()) {
            return Ok(table.clone());
        }
        let (shared, mut table) = (self.tables.values().next(), Vec::new());
        for (index, variable) in program.variables().iter().enumerate() {
            let (used_as, owner) = match variable {
                _ if variable.managed => (RegionKind::Managed, None),
                _ if variable.constant => (RegionKind::Constant, Some(context)),
                _ => (RegionKind::Variable, Some(context)),
            };
            let region = MemoryRegion::new(variable.size.max(1) as usize, used_as, owner);
            table.push(match shared.filter(|_| variable.managed) {
                Some(shared) => shared[index],
                None => space::open().take(region, BLOCK.max(variable.align as usize))? as u64,
            });
        }
        for (index, variable) in program.variables().iter().enumerate() {
            if !variable.managed || shared.is_none() {
                let bytes = program.initial_bytes(index, &table);
                transfer::initialise(
                    table[index] as Address,
                    variable.size as usize,
                    Some(&bytes),
                )?;
            }
        }
        Ok(self.tables.entry(context.life()).or_insert(table.into()).clone())
    }

    fn managed(&mut self, global: &Global) -> Result<Address, Code> {
        let key = (0, global.name.clone());
        if let Some(&address) = self.placed.get(&key) {
            return Ok(address);
        }
        let address = place(global, RegionKind::Managed, None)?;
        self.placed.insert(key, address);
        Ok(address)
    }

    pub fn address(&mut self, entry: &Entry, global: &Global) -> Result<Address, Code> {
        let used_as = match global.storage {
            Storage::Managed => return self.managed(global),
            Storage::Constant => RegionKind::Constant,
            Storage::Global => RegionKind::Variable,
        };
        let context = current()?;
        let key = (context.life(), global.name.clone());
        if let Some(&address) = self.placed.get(&key) {
            return Ok(address);
        }
        let (root, address) = (self.root(entry, context)?, place(global, used_as, Some(context))?);
        self.placed.insert(key, address);
        let mut space = space::open();
        let buffer = space.buffer(root.address).ok_or(NOT_FOUND)?;
        buffer.links.insert(address);
        // The module's kernels may have run already.
        if let Some(writer) = buffer.contents.writer().filter(|_| used_as == RegionKind::Variable) {
            space.buffer(address).ok_or(NOT_FOUND)?.contents.make_unknown(&writer);
        }
        space.changed();
        Ok(address)
    }
}

fn place(
    global: &Global,
    used_as: RegionKind,
    context: Option<&'static Context>,
) -> Result<Address, Code> {
    let size = global.size.0.max(1) as usize;
    let address = space::take(size, used_as, context)?;
    transfer::initialise(address, size, global.initial.as_deref())?;
    Ok(address)
}

impl Drop for Variables {
    fn drop(&mut self) {
        let mut space = space::open();
        let roots = self.roots.values().map(|root| root.address);
        let tables = self.tables.values().flat_map(|table| table.iter().map(|&it| it as Address));
        for address in self.placed.values().copied().chain(roots).chain(tables) {
            let _ = space
                .free(address, &[RegionKind::Variable, RegionKind::Constant, RegionKind::Managed]);
        }
    }
}
