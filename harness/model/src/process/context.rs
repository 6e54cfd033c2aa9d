//! What the driver takes for a context without being asked: stacks, streams, code and its runtime.

use super::blocks::SharedPages;
use crate::constants::Constant;
use crate::layout::DEFAULT_FRAME;
use crate::ledger::Account;
use crate::refusal::Ruling;
use crate::request::DeviceRuntime;
use crate::units::{Bytes, DeviceIndex};
use crate::usage::Kind;

const FRAME_UNIT: Bytes = Bytes(16);
const DEFAULT_HEAP: Bytes = Bytes::mib(8);

#[derive(Debug, Default)]
pub(super) struct ContextState {
    pub device: DeviceIndex,
    pub blocks: SharedPages,
    pub stack_limit: Bytes,
    pub heap_limit: Bytes,
    stacks: Bytes,
    streams: u64,
    stream_pages: Bytes,
    code: Bytes,
    code_pages: Bytes,
    runtime: Bytes,
    heap: Bytes,
    pub printf_limit: Bytes,
    printf_buffer: Bytes,
}

impl ContextState {
    pub fn create(account: &mut Account) -> Ruling<Self> {
        account.need_vacancy()?;
        let (base, stacks) = (account.device.context, account.device.stacks(DEFAULT_FRAME));
        account.take(Kind::Context, base + stacks, base + stacks)?;
        account.usage[Kind::Context] -= stacks;
        account.usage[Kind::Stacks] += stacks;
        Ok(Self {
            device: account.index,
            stack_limit: DEFAULT_FRAME,
            heap_limit: DEFAULT_HEAP,
            stacks,
            ..Self::default()
        })
    }

    pub fn destroy(self, account: &mut Account) {
        account.give_back(Kind::Context, account.device.context + self.stream_pages);
        account.give_back(Kind::Stacks, self.stacks);
        account.give_back(Kind::Modules, self.code_pages);
        account.give_back(Kind::Runtime, self.runtime + self.heap + self.printf_buffer);
    }

    /// Adds or removes streams. The first few fit in what the context already has.
    pub fn change_streams(&mut self, account: &mut Account, by: i64) -> Ruling {
        let streams = self.streams.saturating_add_signed(by);
        account.resize(
            Kind::Context,
            &mut self.stream_pages,
            (account.device.constants[Constant::Stream] * streams)
                .round_down(account.device.page()),
        )?;
        self.streams = streams;
        Ok(())
    }

    /// If the growth is refused, the old limit stays, but its stacks are freed until the next
    /// launch.
    pub fn set_stack_limit(&mut self, account: &mut Account, frame: Bytes) -> Ruling {
        let frame = frame.round_up(FRAME_UNIT);
        let wanted = account.device.stacks(frame);
        let grown = account.resize(Kind::Stacks, &mut self.stacks, wanted);
        match grown {
            Ok(()) => self.stack_limit = frame,
            Err(_) => account.give_back(Kind::Stacks, std::mem::take(&mut self.stacks)),
        }
        grown
    }

    pub fn launch(&mut self, account: &mut Account, frame: Bytes, uses_heap: bool) -> Ruling {
        self.set_stack_limit(account, frame.max(self.stack_limit))?;
        if uses_heap && self.heap == Bytes::ZERO {
            account.resize(
                Kind::Runtime,
                &mut self.heap,
                self.heap_limit.round_up(account.device.page()) + account.device.page(),
            )?;
        }
        Ok(())
    }

    /// Takes the device-side C library. Unloading a module does not give it back.
    pub fn load_runtime(&mut self, account: &mut Account, runtime: DeviceRuntime) -> Ruling {
        let wanted = self.runtime.max(match runtime {
            DeviceRuntime::None => Bytes::ZERO,
            DeviceRuntime::Printf => account.device.constants[Constant::PrintfRuntime],
            DeviceRuntime::Malloc => account.device.constants[Constant::MallocRuntime],
        });
        account.resize(Kind::Runtime, &mut self.runtime, wanted)?;
        self.set_printf_limit(account, self.printf_limit)
    }

    /// The buffer that the program asked for is taken once the context has code that can print.
    pub fn set_printf_limit(&mut self, account: &mut Account, size: Bytes) -> Ruling {
        if self.runtime > Bytes::ZERO {
            account.resize(
                Kind::Runtime,
                &mut self.printf_buffer,
                size.round_down(account.device.page()),
            )?;
        }
        self.printf_limit = size;
        Ok(())
    }

    /// Modules share pages of code, and the first page is counted in the context's own size.
    pub fn load_code(&mut self, account: &mut Account, size: Bytes) -> Ruling {
        account.resize(
            Kind::Modules,
            &mut self.code_pages,
            (self.code + size).round_down(account.device.page()),
        )?;
        self.code += size;
        Ok(())
    }

    pub fn unload_code(&mut self, account: &mut Account, size: Bytes) {
        self.code -= size;
        let pages = self.code.round_down(account.device.page());
        account.give_back(Kind::Modules, self.code_pages - pages);
        self.code_pages = pages;
    }
}
