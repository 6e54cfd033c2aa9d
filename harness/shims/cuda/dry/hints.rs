//! Calls that change nothing here, and succeed.

use tightfit_cuda_abi::{Ptr, Raw};

use crate::context::current;
use crate::{new_handle, nothing};

macro_rules! hints {
    ($($name:ident)*) => {
        exports! { after current; $($name)|*() { Ok(()) } }
    };
}

hints! {
    cuCtxRecordEvent cuCtxResetPersistingL2Cache cuCtxSetCacheConfig cuCtxSetSharedMemConfig
    cuCtxWaitEvent cuFuncLoad cuFuncSetCacheConfig cuFuncSetSharedMemConfig cuKernelSetCacheConfig
    cuMemAdvise cuMemAdvise_v2 cuMemDiscardAndPrefetchBatchAsync
    cuMemDiscardAndPrefetchBatchAsync_ptsz cuMemDiscardBatchAsync cuMemDiscardBatchAsync_ptsz
    cuMemPrefetchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2 cuMemPrefetchAsync_v2_ptsz
    cuMemPrefetchBatchAsync cuMemPrefetchBatchAsync_ptsz cuPointerSetAttribute cuProfilerStart
    cuProfilerStop cuStreamAttachMemAsync cuStreamAttachMemAsync_ptsz cuStreamCopyAttributes
    cuStreamCopyAttributes_ptsz cuStreamSetAttribute cuStreamSetAttribute_ptsz cuSurfObjectDestroy
    cuTexObjectDestroy
}

// This driver logs nothing, so the callback is never called.
exports! {
    after nothing;

    cuLogsRegisterCallback(_: Raw, _: Raw, out: Ptr<Raw>) {
        out.offer(new_handle());
        Ok(())
    }

    cuLogsUnregisterCallback() {
        Ok(())
    }
}
