//! What a kernel's handle stands for, and the limits that have been checked for it.

use std::sync::Arc;

use tightfit_cuda_abi::{FUNCTION_LOCAL_SIZE, Raw, Text, ask};
use tightfit_model::Request;

use crate::driver;
use crate::hook::{Call, HookError, HookResult};
use crate::state::{ContextInfo, FunctionInfo, session};

/// What we know about a handle. A handle that the program enumerated is new to us, so we ask the
/// driver.
pub fn identify(raw: Raw, context: ContextInfo) -> HookResult<FunctionInfo> {
    if let Some(function) = session()?.objects().kernels.functions.get(&raw) {
        return Ok(function.clone());
    }
    let mut name = Text::default();
    let (module, context) = if driver::function_attribute(FUNCTION_LOCAL_SIZE, raw, None).is_ok() {
        let _ = driver::cuFuncGetName((&mut name).into(), raw);
        (ask(|module| driver::cuFuncGetModule(module, raw)), Some(context))
    } else {
        driver::cuKernelGetName((&mut name).into(), raw).or(Err(HookError::Unaccounted))?;
        (ask(|library| driver::cuKernelGetLibrary(library, raw)), None)
    };
    let name: Arc<str> = name.string().unwrap_or_else(|_| "unnamed kernel".to_owned()).into();
    let mut session = session()?;
    let objects = session.objects();
    let mut module = objects.modules.resolve(module.unwrap_or(0));
    // A captured launch of a library's kernel names a module that was never handed out.
    if !objects.modules.known.contains_key(&module) {
        module = objects.kernels.library_of(&name).unwrap_or(module);
    }
    let function = FunctionInfo { name, module, context, id: None, needs: None };
    session.objects().kernels.learn(raw, function.clone());
    Ok(function)
}

/// Checks a launch against a limit, unless the same check has passed before.
pub fn check(call: &Call, function: &FunctionInfo, request: Request) -> HookResult {
    let mut session = session()?;
    if !session.objects().kernels.checked.contains(&request) {
        let site = tightfit_client::ApiCall { name: call.name, kernel: Some(&function.name) };
        session.request_in_passing(site, request.clone())?;
        session.objects().kernels.checked.push(request);
    }
    Ok(())
}
