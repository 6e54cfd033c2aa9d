//! The macros that turn the list of entry points into hooks, and into calls to the driver.

/// Calls the driver's entry, or gives `$absent` where the driver has none.
macro_rules! call_original {
    ($slot:literal, $absent:expr, ($($value:expr => $type:ty),*) -> $result:ty) => {
        match ORIGINAL[$slot].load(Ordering::Relaxed) {
            0 => $absent,
            entry => {
                let _inside = InsideDriver::enter();
                std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(entry)($($value),*)
            }
        }
    };
}

/// The driver's entry in Rust's terms. A shape names the trailing arguments that are left unwritten:
/// `query` a `Reply`, `command` the `Events`, `create` an error pointer, and `map` the last two.
macro_rules! real_entry {
    (status $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> Status {
            abi::status(call_original!($slot, abi::INVALID_OPERATION, ($($argument => $type),*) -> i32))
        }
    };
    (query $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* reply: Reply) -> Status {
            abi::status(call_original!($slot, abi::INVALID_OPERATION,
                ($($argument => $type,)* reply.room => usize, reply.value => Data, reply.size => *mut usize) -> i32))
        }
    };
    (command $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* events: Events) -> Status {
            abi::status(call_original!($slot, abi::INVALID_OPERATION,
                ($($argument => $type,)* events.count => u32, events.wait_for => *const Id, events.made => *mut Id) -> i32))
        }
    };
    (create $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> Result<Id, i32> {
            let mut error = 0;
            let made = call_original!($slot, return Err(abi::INVALID_OPERATION), ($($argument => $type,)* &mut error => *mut i32) -> Id);
            abi::status(error).map(|()| made)
        }
    };
    (map $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type,)* events: Events) -> Result<Id, i32> {
            let mut error = 0;
            let made = call_original!($slot, return Err(abi::INVALID_OPERATION),
                ($($argument => $type,)* events.count => u32, events.wait_for => *const Id, events.made => *mut Id, &mut error => *mut i32) -> Id);
            abi::status(error).map(|()| made)
        }
    };
    (pointer $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) -> Id {
            call_original!($slot, 0, ($($argument => $type),*) -> Id)
        }
    };
    (void $slot:literal $name:ident($($argument:ident: $type:ty),*)) => {
        pub unsafe fn $name($($argument: $type),*) {
            call_original!($slot, (), ($($argument => $type),*) -> ())
        }
    };
}

/// What goes into the table. The body sees the arguments, and `|last|` names the `Reply` or `Events`.
macro_rules! hook_entry {
    (status $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> Status { $body }))
        }
    };
    (query $name:ident($($argument:ident: $type:ty),*) |$reply:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* room: usize, value: Data, size: *mut usize) -> i32 {
            let $reply = Reply { room, value, size };
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> Status { $body }))
        }
    };
    (command $name:ident($($argument:ident: $type:ty),*) |$events:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* count: u32, wait_for: *const Id, made: *mut Id) -> i32 {
            let $events = Events { count, wait_for, made };
            abi::code(hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || -> Status { $body }))
        }
    };
    (create $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* error: *mut i32) -> Id {
            let result = hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || $body);
            abi::store(error, abi::code(result));
            result.unwrap_or(0)
        }
    };
    (map $name:ident($($argument:ident: $type:ty),*) |$events:ident| $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type,)* count: u32, wait_for: *const Id, made: *mut Id, error: *mut i32) -> Id {
            let $events = Events { count, wait_for, made };
            let result = hooked(stringify!($name), Err(abi::OUT_OF_HOST_MEMORY), || $body);
            abi::store(error, abi::code(result));
            result.unwrap_or(0)
        }
    };
    (pointer $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) -> Id {
            hooked(stringify!($name), 0, || $body)
        }
    };
    (void $name:ident($($argument:ident: $type:ty),*) || $body:expr) => {
        pub unsafe extern "C" fn $name($($argument: $type),*) {
            hooked(stringify!($name), (), || $body)
        }
    };
}

macro_rules! entry_points {
    (
        hooked { $($slot:literal $shape:ident $name:ident($($argument:ident: $type:ty),*) $(|$last:ident|)? => $body:expr;)* }
        called { $($plain_slot:literal $plain_shape:ident $plain:ident($($plain_argument:ident: $plain_type:ty),*);)* }
    ) => {
        /// The driver's own entry points.
        #[allow(dead_code, reason = "some hooks answer without the driver")]
        pub mod real {
            use super::*;
            $(real_entry!($shape $slot $name($($argument: $type),*));)*
            $(real_entry!($plain_shape $plain_slot $plain($($plain_argument: $plain_type),*));)*
        }

        pub mod hooks {
            use super::*;
            $(entry_points!(@hook $shape $name($($argument: $type),*) $($last)? => $body);)*
        }

        /// Each hooked slot, with its hook.
        pub fn patches() -> Vec<(usize, *const c_void)> {
            vec![$(($slot, hooks::$name as *const c_void)),*]
        }
    };
    (@hook $shape:ident $name:ident $arguments:tt => $body:expr) => { hook_entry!($shape $name $arguments || $body); };
    (@hook $shape:ident $name:ident $arguments:tt $last:ident => $body:expr) => { hook_entry!($shape $name $arguments |$last| $body); };
}
