//! Calls that succeed and do nothing.

use tightfit_cuda_abi::{Ptr, Raw};

use crate::context::current;
use crate::{new_handle, nothing, transfer};

macro_rules! skipped {
    ($instead:expr; $($name:ident)*) => {
        exports! { after current; $($name)|*() { $instead; Ok(()) } }
    };
}

// Hints, and waits for what has happened already.
skipped! { {};
    cuCtxRecordEvent cuCtxResetPersistingL2Cache cuCtxSetCacheConfig cuCtxSetSharedMemConfig
    cuCtxWaitEvent cuFuncLoad cuFuncSetCacheConfig cuFuncSetSharedMemConfig cuKernelSetCacheConfig
    cuMemAdvise cuMemAdvise_v2 cuMemPrefetchAsync cuMemPrefetchAsync_ptsz cuMemPrefetchAsync_v2
    cuMemPrefetchAsync_v2_ptsz cuMemPrefetchBatchAsync cuMemPrefetchBatchAsync_ptsz
    cuPointerSetAttribute cuProfilerStart cuProfilerStop cuStreamAttachMemAsync
    cuStreamAttachMemAsync_ptsz cuStreamCopyAttributes cuStreamCopyAttributes_ptsz
    cuStreamSetAttribute cuStreamSetAttribute_ptsz cuStreamWaitValue32 cuStreamWaitValue32_ptsz
    cuStreamWaitValue32_v2 cuStreamWaitValue32_v2_ptsz cuStreamWaitValue64 cuStreamWaitValue64_ptsz
    cuStreamWaitValue64_v2 cuStreamWaitValue64_v2_ptsz cuSurfObjectDestroy cuTensorMapEncodeIm2col
    cuTensorMapEncodeIm2colWide cuTensorMapEncodeTiled cuTensorMapReplaceAddress cuTexObjectDestroy
    cuThreadExchangeStreamCaptureMode
}

// Rare ways to write memory. Like a kernel, each leaves what the host reads next in doubt.
skipped! { transfer::skip_kernel();
    cuMemDiscardAndPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync_ptsz cuMemDiscardBatchAsync
    cuMemDiscardBatchAsync_ptsz cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D
    cuMemcpy3DAsync cuMemcpy3DBatchAsync cuMemcpy3DBatchAsync_ptsz cuMemcpy3DBatchAsync_v2
    cuMemcpy3DBatchAsync_v2_ptsz cuMemcpy3DWithAttributesAsync cuMemcpy3DWithAttributesAsync_ptsz
    cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD
    cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoD
    cuMemcpyHtoDAsync cuMemcpyWithAttributesAsync cuMemcpyWithAttributesAsync_ptsz cuMemsetD16
    cuMemsetD2D16 cuMemsetD2D32 cuMemsetD2D8 cuMemsetD32 cuMemsetD8 cuStreamBatchMemOp
    cuStreamBatchMemOp_ptsz cuStreamBatchMemOp_v2 cuStreamBatchMemOp_v2_ptsz cuStreamWriteValue32
    cuStreamWriteValue32_ptsz cuStreamWriteValue32_v2 cuStreamWriteValue32_v2_ptsz
    cuStreamWriteValue64 cuStreamWriteValue64_ptsz cuStreamWriteValue64_v2
    cuStreamWriteValue64_v2_ptsz
}

// For the libraries' stand-ins.
exports! {
    after nothing;

    tightfit_skip_kernel() {
        crate::code::LAST_SKIPPED.store(0, std::sync::atomic::Ordering::Relaxed);
        transfer::skip_kernel();
        Ok(())
    }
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
