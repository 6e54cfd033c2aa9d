//! Streams and events. Work is done as soon as it is queued, unless it is captured or has to wait.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Code, INVALID_VALUE, NOT_READY, Ptr, Raw, STREAM_LEGACY, STREAM_PER_THREAD, Status,
};

use crate::capture::{self, UNSUPPORTED as CAPTURE_UNSUPPORTED};
use crate::context::{self, current};
use crate::graph::{self, handles};
use crate::queue::{self, StreamQueue};
use crate::work::{Callback, HostFunction, StreamWork};
use crate::{INVALID_HANDLE, initialised, lock, new_handle, require, unknown};

const ILLEGAL_STATE: Code = 401;
/// `CU_STREAM_NON_BLOCKING`.
const NON_BLOCKING: u32 = 1;

/// `CU_EVENT_INTERPROCESS`, which an event keeps in its handle.
pub const INTERPROCESS: Raw = 4;

/// A stream's handle, with the defaults resolved. A thread's own default stream is identified by an
/// address in that thread's storage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamId(Raw);

#[derive(Clone, Copy)]
struct Properties {
    context: context::ContextHandle,
    flags: u32,
    priority: i32,
}

/// The graph that is being built, and the nodes that the next one will follow.
#[derive(Clone)]
struct Capture {
    graph: Raw,
    last: Vec<Raw>,
}

impl Capture {
    fn new() -> Self {
        Self { graph: graph::create(), last: Vec::new() }
    }

    fn status(&self) -> u32 {
        if capture::check(self.graph).is_ok() { 1 } else { 2 }
    }
}

/// Where `cuStreamGetCaptureInfo` puts its answers. Each version has more of them.
struct CaptureInfo<'a> {
    status: Ptr<'a, u32>,
    id: Ptr<'a, Raw>,
    graph: Ptr<'a, Raw>,
    last: Ptr<'a, *const Raw>,
    count: Ptr<'a, usize>,
}

struct StreamTable {
    created: BTreeMap<StreamId, Properties>,
    captures: BTreeMap<StreamId, Capture>,
    /// Events that were recorded during a capture, through which other streams join it.
    events: BTreeMap<Raw, Capture>,
}

static STREAMS: Mutex<StreamTable> = Mutex::new(StreamTable {
    created: BTreeMap::new(),
    captures: BTreeMap::new(),
    events: BTreeMap::new(),
});

impl StreamId {
    #[inline]
    pub fn legacy(stream: Raw) -> Self {
        thread_local!(static OWN: u8 = const { 0 });
        match stream {
            0 => Self(STREAM_LEGACY),
            STREAM_PER_THREAD => Self(OWN.with(|own| std::ptr::from_ref(own).addr())),
            _ => Self(stream),
        }
    }

    #[inline]
    pub fn per_thread(stream: Raw) -> Self {
        Self::legacy(if stream == 0 { STREAM_PER_THREAD } else { stream })
    }

    #[inline]
    pub fn is_capturing(self) -> bool {
        capture::is_any() && lock(&STREAMS).captures.contains_key(&self)
    }

    #[inline]
    fn forbid_while_capturing(self) -> Status {
        if !capture::is_any() {
            return Ok(());
        }
        let graph = lock(&STREAMS).captures.get(&self).map(|capture| capture.graph);
        graph.map_or(Ok(()), capture::invalidate)
    }

    /// Adds the work to the graph that the stream is capturing, if there is one.
    #[inline]
    pub fn capture(self, work: impl FnOnce() -> StreamWork) -> bool {
        if !capture::is_any() {
            return false;
        }
        let mut streams = lock(&STREAMS);
        let Some(capture) = streams.captures.get_mut(&self) else {
            return false;
        };
        if let Ok(node) = graph::add(capture.graph, std::mem::take(&mut capture.last), work()) {
            capture.last.push(node);
        }
        true
    }

    fn stream_queue(self) -> Result<StreamQueue, Code> {
        let created = lock(&STREAMS).created.get(&self).copied();
        let context = created.and_then(|it| it.context).map_or_else(current, Ok)?;
        let is_blocking = created.is_none_or(|it| it.flags & NON_BLOCKING == 0);
        Ok(StreamQueue { stream: self.0, context, is_blocking })
    }

    /// Does the work, unless it is captured.
    pub fn submit(self, work: StreamWork) -> Status {
        match self.capture(|| work.clone()) {
            true => Ok(()),
            false if queue::is_in_use() || work.may_wait() => {
                self.stream_queue()?.submit(work, Vec::new())
            }
            false => work.perform(&|| ()),
        }
    }

    #[inline]
    pub fn synchronize(self, call: &'static str) -> Status {
        if !queue::is_in_use() {
            unknown::refill_after_wait(call);
            return Ok(());
        }
        let stream_queue = self.stream_queue()?;
        queue::finish_waiting(stream_queue.context, &stream_queue.before(), call)
    }

    fn begin_capture(self, mode: u32, capture: impl FnOnce() -> Capture) -> Status {
        require(self.0 != STREAM_LEGACY, CAPTURE_UNSUPPORTED)?;
        require(!self.is_capturing(), ILLEGAL_STATE)?;
        let (context, capture) = (self.stream_queue()?.context, capture());
        capture::begin(capture.graph, mode, context);
        lock(&STREAMS).captures.insert(self, capture);
        Ok(())
    }

    fn end_capture(self, out: Ptr<Raw>) -> Status {
        let mut streams = lock(&STREAMS);
        let graph = streams.captures.get(&self).ok_or(ILLEGAL_STATE)?.graph;
        streams.captures.retain(|_, capture| capture.graph != graph);
        streams.events.retain(|_, capture| capture.graph != graph);
        let status = capture::end(graph);
        out.offer(if status.is_ok() { graph } else { 0 });
        status
    }

    /// The stream's `CUstreamCaptureStatus`.
    fn capture_status(self) -> u32 {
        if !capture::is_any() {
            return 0;
        }
        lock(&STREAMS).captures.get(&self).map_or(0, Capture::status)
    }

    /// The list of nodes stays where it is until the next call on the stream, as documented.
    fn describe_capture(self, info: CaptureInfo) -> Status {
        let streams = lock(&STREAMS);
        let Some(capture @ Capture { graph, last }) = streams.captures.get(&self) else {
            return info.status.set(0);
        };
        info.id.offer(*graph);
        info.graph.offer(*graph);
        info.last.offer(last.as_ptr());
        info.count.offer(last.len());
        info.status.set(capture.status())
    }

    fn follow(self, nodes: Vec<Raw>, instead: u32) -> Status {
        let mut streams = lock(&STREAMS);
        let last = &mut streams.captures.get_mut(&self).ok_or(ILLEGAL_STATE)?.last;
        last.retain(|node| instead == 0 && !nodes.contains(node));
        last.extend(nodes);
        Ok(())
    }

    fn record(self, event: Raw) -> Status {
        require(event != 0, INVALID_HANDLE)?;
        if !queue::is_empty() {
            self.stream_queue()?.record(event);
            // Another process cannot see our queue and takes the event as ready, so make that true
            // now.
            if event & INTERPROCESS != 0 {
                queue::wait_for(&queue::before_event(event));
            }
        }
        let mut streams = lock(&STREAMS);
        match streams.captures.get(&self).cloned() {
            Some(capture) => streams.events.insert(event, capture),
            None => streams.events.remove(&event),
        };
        Ok(())
    }

    fn wait_for(self, event: Raw) -> Status {
        let before = queue::before_event(event);
        if !before.is_empty() {
            self.stream_queue()?.submit(StreamWork::Nothing(0), before)?;
        }
        let mut streams = lock(&STREAMS);
        if let Some(Capture { graph, last }) = streams.events.get(&event).cloned() {
            let joined = Capture { graph, last: Vec::new() };
            let own = &mut streams.captures.entry(self).or_insert(joined).last;
            own.retain(|node| !last.contains(node));
            own.extend(last);
        }
        Ok(())
    }
}

fn create(out: Ptr<Raw>, flags: u32, priority: i32) -> Status {
    let (stream, context) = (new_handle(), Some(current()?));
    out.set(stream)?;
    lock(&STREAMS).created.insert(StreamId(stream), Properties { context, flags, priority });
    Ok(())
}

fn properties(stream: Raw) -> Result<Properties, Code> {
    if stream <= STREAM_PER_THREAD {
        return Ok(Properties { context: Some(current()?), flags: 0, priority: 0 });
    }
    lock(&STREAMS).created.get(&StreamId(stream)).copied().ok_or(INVALID_HANDLE)
}

fn finish(raw: Raw, stream: StreamId) -> Status {
    properties(raw)?;
    stream.forbid_while_capturing()?;
    stream.synchronize("cuStreamSynchronize")
}

fn finish_event(event: Raw) -> Status {
    require(event != 0, INVALID_HANDLE)?;
    let before = queue::before_event(event);
    match current() {
        Ok(context) => queue::finish_waiting(context, &before, "cuEventSynchronize"),
        Err(_) => {
            queue::wait_for(&before);
            unknown::refill_after_wait("cuEventSynchronize");
            Ok(())
        }
    }
}

on_either_default! { |to_stream|
    cuStreamSynchronize / cuStreamSynchronize_ptsz(stream: Raw) {
        finish(stream, to_stream(stream))
    }

    cuStreamQuery / cuStreamQuery_ptsz(stream: Raw) {
        require(queue::is_empty() || to_stream(stream).stream_queue()?.before().is_empty(), NOT_READY)?;
        finish(stream, to_stream(stream))
    }

    cuStreamAddCallback / cuStreamAddCallback_ptsz(stream: Raw, callback: Option<Callback>, data: Raw) {
        to_stream(stream).forbid_while_capturing()?;
        to_stream(stream).submit(StreamWork::Callback(callback.ok_or(INVALID_VALUE)?, stream, data))
    }

    cuLaunchHostFunc / cuLaunchHostFunc_ptsz
    (stream: Raw, function: Option<HostFunction>, data: Raw) {
        to_stream(stream).submit(StreamWork::Host(function.ok_or(INVALID_VALUE)?, data))
    }

    cuStreamBeginCapture / cuStreamBeginCapture_ptsz(stream: Raw) {
        to_stream(stream).begin_capture(capture::GLOBAL, Capture::new)
    }

    cuStreamBeginCapture_v2 / cuStreamBeginCapture_v2_ptsz(stream: Raw, mode: u32) {
        to_stream(stream).begin_capture(mode, Capture::new)
    }

    cuStreamEndCapture / cuStreamEndCapture_ptsz(stream: Raw, out: Ptr<Raw>) {
        to_stream(stream).end_capture(out)
    }

    cuStreamIsCapturing / cuStreamIsCapturing_ptsz(stream: Raw, status: Ptr<u32>) {
        status.set(to_stream(stream).capture_status())
    }

    cuEventRecord | cuEventRecordWithFlags / cuEventRecord_ptsz | cuEventRecordWithFlags_ptsz
    (event: Raw, stream: Raw) {
        to_stream(stream).record(event)
    }

    cuStreamWaitEvent / cuStreamWaitEvent_ptsz(stream: Raw, event: Raw) {
        to_stream(stream).wait_for(event)
    }

    cuStreamBeginCaptureToGraph / cuStreamBeginCaptureToGraph_ptsz
    (stream: Raw, graph: Raw, after: Ptr<Raw>, _: Raw, count: usize, mode: u32) {
        let last = handles(after, count)?;
        to_stream(stream).begin_capture(mode, || Capture { graph, last })
    }

    cuStreamGetCaptureInfo / cuStreamGetCaptureInfo_ptsz
    (stream: Raw, status: Ptr<u32>, id: Ptr<Raw>) {
        let (graph, last, count) = (Ptr::NULL, Ptr::NULL, Ptr::NULL);
        to_stream(stream).describe_capture(CaptureInfo { status, id, graph, last, count })
    }

    cuStreamGetCaptureInfo_v2 / cuStreamGetCaptureInfo_v2_ptsz
    (stream: Raw, status: Ptr<u32>, id: Ptr<Raw>, graph: Ptr<Raw>, last: Ptr<*const Raw>, count: Ptr<usize>) {
        to_stream(stream).describe_capture(CaptureInfo { status, id, graph, last, count })
    }

    cuStreamGetCaptureInfo_v3 / cuStreamGetCaptureInfo_v3_ptsz
    (stream: Raw, status: Ptr<u32>, id: Ptr<Raw>, graph: Ptr<Raw>, last: Ptr<*const Raw>, data: Ptr<Raw>, count: Ptr<usize>) {
        data.offer(0);
        to_stream(stream).describe_capture(CaptureInfo { status, id, graph, last, count })
    }

    cuStreamUpdateCaptureDependencies / cuStreamUpdateCaptureDependencies_ptsz
    (stream: Raw, nodes: Ptr<Raw>, count: usize, flags: u32) {
        to_stream(stream).follow(handles(nodes, count)?, flags)
    }

    cuStreamUpdateCaptureDependencies_v2 / cuStreamUpdateCaptureDependencies_v2_ptsz
    (stream: Raw, nodes: Ptr<Raw>, _: Raw, count: usize, flags: u32) {
        to_stream(stream).follow(handles(nodes, count)?, flags)
    }
}

exports! {
    after initialised;

    cuStreamCreate(out: Ptr<Raw>, flags: u32) {
        create(out, flags, 0)
    }

    cuStreamCreateWithPriority(out: Ptr<Raw>, flags: u32, priority: i32) {
        create(out, flags, priority)
    }

    cuStreamDestroy | cuStreamDestroy_v2(stream: Raw) {
        lock(&STREAMS).created.remove(&StreamId(stream)).map(drop).ok_or(INVALID_HANDLE)
    }

    cuStreamGetFlags | cuStreamGetFlags_ptsz(stream: Raw, out: Ptr<u32>) {
        out.set(properties(stream)?.flags)
    }

    cuStreamGetPriority | cuStreamGetPriority_ptsz(stream: Raw, out: Ptr<i32>) {
        out.set(properties(stream)?.priority)
    }

    cuStreamGetCtx | cuStreamGetCtx_ptsz(stream: Raw, out: Ptr<context::ContextHandle>) {
        out.set(properties(stream)?.context)
    }

    cuStreamGetCtx_v2 | cuStreamGetCtx_v2_ptsz(stream: Raw, out: Ptr<context::ContextHandle>, green: Ptr<Raw>) {
        green.offer(0);
        out.set(properties(stream)?.context)
    }

    cuStreamGetDevice | cuStreamGetDevice_ptsz(stream: Raw, out: Ptr<i32>) {
        out.set(properties(stream)?.context.ok_or(INVALID_HANDLE)?.ordinal)
    }

    cuStreamGetId | cuStreamGetId_ptsz(stream: Raw, out: Ptr<Raw>) {
        out.set(StreamId::legacy(stream).0)
    }

    // No attribute changes what a dry run does, so each reads as its default.
    cuStreamGetAttribute | cuStreamGetAttribute_ptsz(stream: Raw, _: u32, value: Ptr<[u8; 64]>) {
        properties(stream).and_then(|_| value.set([0; 64]))
    }

    cuEventCreate(out: Ptr<Raw>, flags: u32) {
        current()?;
        out.set(new_handle() | flags as Raw & INTERPROCESS)
    }

    cuEventSynchronize(event: Raw) {
        finish_event(event)
    }

    cuEventQuery(event: Raw) {
        require(queue::before_event(event).is_empty(), NOT_READY)?;
        finish_event(event)
    }

    cuEventDestroy | cuEventDestroy_v2(event: Raw) {
        require(event != 0, INVALID_HANDLE)
    }

    // Not zero, since programs divide by it.
    cuEventElapsedTime | cuEventElapsedTime_v2(milliseconds: Ptr<f32>) {
        milliseconds.set(1.0)
    }
}
