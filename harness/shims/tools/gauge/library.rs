//! Calling a driver's library by name.

use std::ffi::{CStr, CString, c_void};

use tightfit_client::sys;

use crate::Result;

pub struct DriverLibrary(*mut c_void);

impl DriverLibrary {
    pub fn open(name: &CStr) -> Result<Self> {
        // SAFETY: the name ends in a NUL, and a driver's initialisers may run at any time.
        let library = unsafe { sys::dlopen(name.as_ptr(), sys::RTLD_NOW) };
        if library.is_null() {
            Err(format!("cannot load {}", name.to_string_lossy()))
        } else {
            Ok(Self(library))
        }
    }

    pub fn find(&self, name: &str) -> Option<*mut c_void> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library stays open, and the name ends in a NUL.
        Some(unsafe { sys::dlsym(self.0, name.as_ptr()) }).filter(|function| !function.is_null())
    }
}

/// A call that did not succeed. `code` is `None` when the library lacks it.
pub struct CallFailure {
    pub call: &'static str,
    pub code: Option<i32>,
}

impl From<CallFailure> for String {
    fn from(CallFailure { call, code }: CallFailure) -> Self {
        match code {
            Some(code) => format!("{call} failed with {code}"),
            None => format!("the driver has no {call}"),
        }
    }
}

/// Declares a library's functions, as its header does. Arguments are numbers and references, so a
/// right declaration makes a safe call.
macro_rules! functions {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        impl $crate::library::DriverLibrary {$(
            fn $name(&self, $($argument: $type),*) -> std::result::Result<(), $crate::library::CallFailure> {
                type Function = unsafe extern "C" fn($($type),*) -> i32;
                // SAFETY: the declaration is the header's.
                let code = self.find(stringify!($name)).map(|function| unsafe {
                    std::mem::transmute::<*mut std::ffi::c_void, Function>(function)($($argument),*)
                });
                match code {
                    Some(0) => Ok(()),
                    code => Err($crate::library::CallFailure { call: stringify!($name), code }),
                }
            }
        )*}
    };
}
pub(crate) use functions;

/// Room for any name that a driver gives, with the size that goes with it.
pub type NameBuffer = [u8; TEXT_SIZE as usize];
pub const TEXT_SIZE: u32 = 256;

/// The first line of a C string.
pub fn line(text: &NameBuffer) -> String {
    String::from_utf8_lossy(text.split(|&byte| byte < b' ').next().unwrap_or_default()).into_owned()
}
