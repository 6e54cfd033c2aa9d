//! Kernels and launches.

use std::sync::atomic::Ordering::Relaxed;

use tightfit_client::{ApiCall, run};
use tightfit_model::{self as model, Bytes, FrameSource, Limit, Note, Request};

use crate::abi::{self, ClStatus, Data, Events, Id, InfoReply};
use crate::command::{self, check_host};
use crate::dry::DryCommand;
use crate::objects::{CLIENT, ClKernel, KernelArgument, ObjectKind, session};
use crate::vendor::{self, on_gpu};
use crate::{driver as real, program};

const PROGRAM_CONTEXT: u32 = 0x1161;
const NAME: u32 = 0x1190;
const ARGUMENT_COUNT: u32 = 0x1191;
const WORK_GROUP_SIZE: u32 = 0x11b0;
const REQUIRED_GROUP: u32 = 0x11b1;
const ADDRESS_SPACE: u32 = 0x1196;
const CONSTANT_SPACE: u32 = 0x119d;
const LOCAL_MEMORY: u32 = 0x11b2;
const PRIVATE_MEMORY: u32 = 0x11b4;
const SHARED_POINTERS: u32 = 0x11b6;

/// Records a kernel that the driver has just made.
pub unsafe fn add(program: Id, id: Id) -> Result<Id, i32> {
    let context = abi::ask::<Id>(|reply| real::clGetProgramInfo(program, PROGRAM_CONTEXT, reply))?;
    let name = abi::ask_text(|reply| real::clGetKernelInfo(id, NAME, reply));
    let arguments =
        abi::ask::<u32>(|reply| real::clGetKernelInfo(id, ARGUMENT_COUNT, reply)).unwrap_or(0);
    let devices: Vec<Id> = session()?
        .objects()
        .device_contexts(context)
        .iter()
        .map(|on_device| on_device.device)
        .collect();
    let largest = |name| {
        let sizes = devices.iter().filter_map(|&device| {
            abi::ask::<u64>(|reply| real::clGetKernelWorkGroupInfo(id, device, name, reply)).ok()
        });
        sizes.max().map(Bytes)
    };
    // PoCL does not report private memory.
    let (frame, frame_source) = match on_gpu() {
        true => (largest(PRIVATE_MEMORY), FrameSource::Host),
        false => (program::frame(program, &name)?, FrameSource::Ptx),
    };
    let (frame, frame_source) =
        frame.map_or((Bytes::ZERO, FrameSource::Unknown), |frame| (frame, frame_source));
    let requires_group = devices.iter().any(|&device| {
        let group = abi::ask::<[usize; 3]>(|reply| {
            real::clGetKernelWorkGroupInfo(id, device, REQUIRED_GROUP, reply)
        });
        group.is_ok_and(|group| group[0] > 0)
    });
    let space =
        |at| abi::ask::<u32>(|reply| real::clGetKernelArgInfo(id, at as u32, ADDRESS_SPACE, reply));
    let constants = (0..arguments as usize).filter(|&at| space(at) == Ok(CONSTANT_SPACE)).collect();
    let local_memory = largest(LOCAL_MEMORY).unwrap_or_default();
    let mut session = session()?;
    let described = session.new_handle();
    let kernel = model::Kernel {
        name: name.clone(),
        cubin_frames: Vec::new(),
        frame,
        frame_source,
        uses_heap: false,
    };
    session.tell("clCreateKernel", Request::DescribeKernel { id: described, kernel });
    // A linked program is not in our record, and its kernel keeps the context alive itself.
    let parent = if session.objects().get(program).is_some() { program } else { context };
    let arguments = vec![KernelArgument::Unset; arguments as usize];
    session.objects().add(
        id,
        Some(parent),
        ObjectKind::Kernel(ClKernel {
            name: name.into(),
            described,
            frame,
            local_memory,
            requires_group,
            constants,
            arguments,
            indirect: Vec::new(),
        }),
    );
    Ok(id)
}

pub unsafe fn create_all(program: Id, room: u32, list: *mut Id, count: *mut u32) -> ClStatus {
    let mut made = 0;
    real::clCreateKernelsInProgram(program, room, list, &mut made)?;
    abi::store(count, made);
    for &id in abi::items(list, made.min(room)) {
        add(program, id)?;
    }
    Ok(())
}

pub fn add_clone(original: Id, id: Id) -> Result<Id, i32> {
    let mut session = session()?;
    let objects = session.objects();
    if let Some(kernel) = objects.kernel(original).cloned() {
        objects.add(id, objects.parent(original), ObjectKind::Kernel(kernel));
    }
    Ok(id)
}

fn remember(id: Id, position: u32, argument: KernelArgument) -> ClStatus {
    if let Some(slot) = session()?
        .objects()
        .kernel(id)
        .and_then(|kernel| kernel.arguments.get_mut(position as usize))
    {
        *slot = argument;
    }
    Ok(())
}

pub unsafe fn set_argument(id: Id, position: u32, size: usize, value: Data) -> ClStatus {
    real::clSetKernelArg(id, position, size, value)?;
    let word =
        (size == size_of::<Id>() && !value.is_null()).then(|| value.cast::<Id>().read_unaligned());
    let argument = match word {
        Some(memory) if session()?.objects().memory(memory).is_some() => {
            KernelArgument::Memory(memory)
        }
        // A null buffer looks the same as local memory of a pointer's size, and is taken for a
        // value.
        _ if value.is_null() && size != size_of::<Id>() => {
            KernelArgument::Local(Bytes(size as u64))
        }
        _ => KernelArgument::Value(words(value, size)),
    };
    remember(id, position, argument)
}

pub unsafe fn set_shared_argument(id: Id, position: u32, pointer: Id) -> ClStatus {
    real::clSetKernelArgSVMPointer(id, position, if vendor::is_dry() { 0 } else { pointer })?;
    remember(id, position, KernelArgument::Value(vec![pointer]))
}

/// In a dry run the driver does not know our shared memory, so we keep the pointers ourselves.
pub unsafe fn set_exec_info(id: Id, name: u32, size: usize, value: Data) -> ClStatus {
    if !vendor::is_dry() {
        return real::clSetKernelExecInfo(id, name, size, value);
    }
    if let Some(kernel) = session()?.objects().kernel(id).filter(|_| name == SHARED_POINTERS) {
        kernel.indirect = words(value, size);
    }
    Ok(())
}

unsafe fn words(value: Data, size: usize) -> Vec<usize> {
    let (words, _) = abi::items(value.cast::<u8>(), size as u32).as_chunks();
    words.iter().map(|word| usize::from_ne_bytes(*word)).collect()
}

pub unsafe fn work_group_info(id: Id, device: Id, name: u32, reply: InfoReply) -> ClStatus {
    let frame = session()?.objects().kernel(id).map(|kernel| kernel.frame);
    match (name, frame) {
        (PRIVATE_MEMORY, Some(frame)) if !on_gpu() => reply.value(frame.0),
        (WORK_GROUP_SIZE, _) if vendor::is_spoofing() => {
            let hosts =
                abi::ask::<u64>(|reply| real::clGetKernelWorkGroupInfo(id, device, name, reply))?;
            // With one device, the program need not name it.
            let first = || vendor::target(*vendor::vendor()?.devices.first()?);
            let target = vendor::target(device).or_else(first);
            let required =
                session()?.objects().kernel(id).is_some_and(|kernel| kernel.requires_group);
            reply.value(
                target.map_or(hosts, |(_, target)| hosts.min(group_limit(required).on(target))),
            )
        }
        _ => real::clGetKernelWorkGroupInfo(id, device, name, reply),
    }
}

fn group_limit(is_required: bool) -> Limit {
    if is_required { Limit::RequiredWorkGroup } else { Limit::WorkGroup }
}

pub unsafe fn launch(
    name: &'static str,
    queue: Id,
    id: Id,
    group: &[usize],
    events: Events,
    forward: impl FnOnce() -> ClStatus,
) -> ClStatus {
    let mut first = session()?;
    let (Some(on_device), Some(kernel)) =
        (command::device_of_queue(&mut first, queue), first.objects().kernel(id).cloned())
    else {
        drop(first);
        forward()?;
        session()?.note(name, Note::UnseenObject);
        return Ok(());
    };
    let call = ApiCall { name, kernel: Some(&kernel.name) };
    let mut reserve = || {
        let (mut local, mut used) = (kernel.local_memory, Vec::new());
        for argument in &kernel.arguments {
            match *argument {
                KernelArgument::Unset => return Err(abi::INVALID_KERNEL_ARGS),
                KernelArgument::Value(_) => {}
                KernelArgument::Memory(memory) => used.push(memory),
                KernelArgument::Local(size) => local += size,
            }
        }
        if local > Bytes::ZERO {
            first
                .request(call, Request::NeedLocalMemory { device: on_device.index, size: local })?;
        }
        let items = group.iter().fold(1, |items: u64, &side| items.saturating_mul(side as u64));
        let constants = kernel.constants.iter().filter_map(|&at| match kernel.arguments[at] {
            KernelArgument::Memory(memory) => Some(first.objects().memory(memory)?.size as u64),
            _ => None,
        });
        let constant = constants.max().unwrap_or(0);
        for (limit, amount) in
            [(group_limit(kernel.requires_group), items), (Limit::ConstantMemory, constant)]
        {
            if amount > 1 {
                first.request(call, Request::Check { device: on_device.index, limit, amount })?;
            }
        }
        program::load(&mut first, call, on_device, id)?;
        let taken = command::take(&mut first, call, on_device, events, used)?;
        first
            .request(call, Request::Launch { context: on_device.context, kernel: kernel.described })
            .map(|()| taken)
    };
    let reserved = reserve();
    drop(first);
    let launched = reserved.and_then(|taken| match vendor::is_dry() {
        true => {
            make_arguments_unknown(name, &kernel)?;
            command::skip(queue, 0, events)
        }
        false => check_host(call, taken, forward()),
    });
    if let Some(run) = run().filter(|_| launched.is_ok() && !on_gpu()) {
        run.launches_of(&kernel.name).fetch_add(1, Relaxed);
    }
    CLIENT.after(call);
    launched
}

/// Makes unknown what a skipped kernel could write. Drivers let it write even read-only buffers.
fn make_arguments_unknown(call: &'static str, kernel: &ClKernel) -> ClStatus {
    let mut dry = DryCommand { session: &mut session()?, call, is_deferred: false };
    let mut pointers = kernel.indirect.clone();
    for (position, argument) in kernel.arguments.iter().enumerate() {
        match argument {
            _ if kernel.constants.contains(&position) => {}
            KernelArgument::Memory(id) => dry.make_unknown(*id, &kernel.name),
            KernelArgument::Value(words) => pointers.extend(words),
            KernelArgument::Unset | KernelArgument::Local(_) => {}
        }
    }
    for word in pointers {
        dry.make_shared_unknown(word, &kernel.name);
    }
    Ok(())
}
