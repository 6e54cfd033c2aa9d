//! Our record of the driver's objects, with reference counts of our own.
//!
//! The driver frees an object once its queued commands are done. We free it when the program
//! releases it, so that the verdict does not depend on timing. The exception is an object whose
//! commands wait for a user event, which no timing could free sooner.

use std::sync::Arc;

use tightfit_client::Client;
use tightfit_model::module_code::ModuleCode;
use tightfit_model::{Api, Bytes, DeviceIndex, Handle, HandleMap, Request};

use crate::abi::{self, Id, ImageDescription};
use crate::dry;

// SAFETY: it is the library's only one.
pub static CLIENT: Client<ClObjects> = unsafe { Client::new(Api::OpenCl) };

pub type OpenClSession = tightfit_client::Session<ClObjects>;

pub fn session() -> Result<OpenClSession, i32> {
    CLIENT.lock().ok_or(abi::OUT_OF_HOST_MEMORY)
}

#[derive(Default)]
pub struct ClObjects {
    all: HandleMap<Id, ClObject>,
    /// Shared virtual memory by address, with its size.
    pub shared: HandleMap<Id, (Handle, usize)>,
    /// What the memory objects hold, in a dry run.
    pub dry: dry::DryDevice,
    /// The user events that are not set yet, each with whether a command waits for it.
    pub user_events: HandleMap<Id, bool>,
    /// The memory objects that commands have used since one began to wait. Each has a reference.
    pub awaited: Vec<Id>,
}

struct ClObject {
    /// The program's references, and one for each child.
    references: u32,
    parent: Option<Id>,
    body: ObjectKind,
}

pub enum ObjectKind {
    /// The model has one context for each device.
    Context(Vec<DeviceContext>),
    Queue(DeviceContext),
    Memory(ClMemory),
    Program(ClProgram),
    Kernel(ClKernel),
}

#[derive(Clone, Default)]
pub struct ClProgram {
    /// The last build's code as compiled for NVIDIA's cards, if a compiler for them is installed.
    pub code: Option<Arc<ModuleCode>>,
    /// The model's handle for the program-scope variables, on each device that has run the program.
    pub loaded: Vec<(DeviceIndex, Handle)>,
}

/// A context on one device.
#[derive(Clone, Copy)]
pub struct DeviceContext {
    pub device: Id,
    pub index: DeviceIndex,
    pub context: Handle,
}

#[derive(Clone)]
pub struct ClMemory {
    /// The model's buffer. A sub-buffer, or an image over a buffer, has its parent's.
    pub buffer: Handle,
    pub is_view: bool,
    /// The part of that buffer which a use takes.
    pub offset: Bytes,
    pub charged: Bytes,
    /// The size that the program knows.
    pub size: usize,
    pub flags: u64,
    /// The program's memory that the object uses, with `CL_MEM_USE_HOST_PTR`. Otherwise 0.
    pub host: Id,
    /// For an image: its description with the pitches filled in, and the size of a pixel.
    pub image: Option<(ImageDescription, usize)>,
    /// Set if the driver's object is a tiny stand-in. The value is the code with which the host
    /// refused the real object, or 0 in a dry run.
    pub stand_in: Option<i32>,
    /// A bit for each device on which the object has been used.
    pub used_on: u32,
}

#[derive(Clone)]
pub struct ClKernel {
    pub name: Arc<str>,
    pub described: Handle,
    pub frame: Bytes,
    pub local_memory: Bytes,
    /// Whether its source states the size of its work group.
    pub requires_group: bool,
    /// The positions of its arguments in constant memory.
    pub constants: Vec<usize>,
    pub arguments: Vec<KernelArgument>,
    /// The shared virtual memory that the program says the kernel reaches without an argument.
    pub indirect: Vec<usize>,
}

#[derive(Clone)]
pub enum KernelArgument {
    Unset,
    /// A value's words, any of which may point into shared virtual memory.
    Value(Vec<usize>),
    Memory(Id),
    Local(Bytes),
}

impl ClObjects {
    pub fn add(&mut self, id: Id, parent: Option<Id>, body: ObjectKind) {
        let parent = match parent {
            Some(known) if self.retain(known) => parent,
            _ => None,
        };
        self.all.insert(id, ClObject { references: 1, parent, body });
    }

    /// False for an object that we do not know.
    pub fn retain(&mut self, id: Id) -> bool {
        let Some(object) = self.all.get_mut(&id) else { return false };
        object.references += 1;
        true
    }

    pub fn get(&mut self, id: Id) -> Option<&mut ObjectKind> {
        Some(&mut self.all.get_mut(&id)?.body)
    }

    pub fn parent(&self, id: Id) -> Option<Id> {
        self.all.get(&id)?.parent
    }

    pub fn device_contexts(&mut self, context: Id) -> &[DeviceContext] {
        match self.get(context) {
            Some(ObjectKind::Context(device_contexts)) => device_contexts,
            _ => &[],
        }
    }

    pub fn memory(&mut self, id: Id) -> Option<&mut ClMemory> {
        match self.get(id)? {
            ObjectKind::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    pub fn kernel(&mut self, id: Id) -> Option<&mut ClKernel> {
        match self.get(id)? {
            ObjectKind::Kernel(kernel) => Some(kernel),
            _ => None,
        }
    }
}

/// Drops one reference. If it was the last, the object is freed and its parent loses a reference.
pub fn release(session: &mut OpenClSession, call: &'static str, id: Id) {
    let mut next = Some(id);
    while let Some(id) = next.take() {
        let all = &mut session.objects().all;
        let Some(object) = all.get_mut(&id) else {
            return;
        };
        object.references -= 1;
        if object.references > 0 {
            return;
        }
        let Some(object) = all.remove(&id) else { return };
        match object.body {
            ObjectKind::Context(device_contexts) => {
                for on_device in device_contexts {
                    session.tell(call, Request::DestroyContext { context: on_device.context });
                }
            }
            ObjectKind::Memory(memory) if !memory.is_view => {
                session.objects().dry.remove(memory.buffer);
                session.tell(call, Request::Free { id: memory.buffer })
            }
            ObjectKind::Program(program) => {
                for (_, id) in program.loaded {
                    session.tell(call, Request::Free { id });
                }
            }
            _ => {}
        }
        next = object.parent;
    }
}
