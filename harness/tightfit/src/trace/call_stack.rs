//! The callers in a call stack, as a trace stores them and as people read them.

use std::sync::LazyLock;

use regex_lite::Regex;
use tightfit_model::Caller;

const LOCATION: &str = " at ";

/// Drivers, loaders and the C library: no part of the program that a user could change.
static SYSTEM_MODULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(ld-linux|lib(c|pthread|ffi|stdc\+\+|OpenCL|cuda|cudart|cublas|cublasLt|curand|cudnn|nvidia-ml|tightfit)[.-])",
    )
});

/// The Rust crates through which every call passes.
const BINDINGS: &str =
    "cudarc|cust|rustacuda|cl3|opencl3|opencl.sys|(fil.)?ocl(.core)?|rust.gpu.tools|rayon(.core)?";

/// Standard libraries, a static CUDA runtime, and bindings.
static SYSTEM_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    let runtime =
        r"(cu|cuda|cl)[A-Z]\w*$|_start$|__rust|__cuda|libcudart_static_|(__wrapper)?__device_stub_";
    pattern(&format!("^((std|core|alloc|thrust|cudart|cl|{BINDINGS})::|{runtime})"))
});

/// A program's own allocator, by the usual words for one in a function's name or its path.
static ALLOCATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(^|::|_)(m?alloc(at(e|or))?|(memory_?|mem_?|vm_)pool|memory_?manager)($|::|_)|(Allocator|Pool|Buffer(Impl)?)::",
    )
});

/// System code by its source file. This catches inlined functions, whose names may lack their
/// crate's.
static SYSTEM_SOURCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"/(rustc|rustlib/src|include/c\+\+|({BINDINGS})-[\d.]+)/")));

pub fn is_system_module(file_name: &str) -> bool {
    SYSTEM_MODULE.is_match(file_name)
}

pub fn is_system_source(path: &str) -> bool {
    SYSTEM_SOURCE.is_match(path)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test compiles the patterns")
}

/// `function at file:line`, with as much of the location as is known.
pub fn join_symbol(function: &str, file: Option<&str>, line: Option<u32>) -> String {
    match (file, line) {
        (Some(file), Some(line)) => format!("{function}{LOCATION}{file}:{line}"),
        (Some(file), None) => format!("{function}{LOCATION}{file}"),
        (None, _) => function.into(),
    }
}

/// The callers that are the program's own, innermost first.
pub fn own_callers(stack: &[Caller]) -> impl Iterator<Item = &Caller> {
    // Outside Rust's start-up code there is only a second, generated `main`.
    let starts_rust = |name: &str| name.starts_with("std::rt::");
    stack.iter().take_while(move |caller| !function(caller).is_some_and(starts_rust)).filter(
        |caller| {
            !is_system_module(&caller.module)
                && !function(caller).is_some_and(|name| SYSTEM_FUNCTION.is_match(name))
        },
    )
}

/// The program's own callers without those of its allocator, since every request has those.
pub fn past_allocator(stack: &[Caller]) -> Vec<&Caller> {
    let mut own: Vec<_> = own_callers(stack).collect();
    let allocates = |caller: &&Caller| {
        function(caller).is_some_and(|it| ALLOCATOR.is_match(it) && !it.contains("ThreadPool"))
    };
    // An allocator reaches the driver through a wrapper whose name may say nothing.
    let wrappers = usize::from(own.get(1).is_some_and(allocates));
    let first = own.iter().skip(wrappers).position(|caller| !allocates(caller));
    own.drain(..first.map_or(0, |first| wrappers + first));
    own
}

pub fn function(caller: &Caller) -> Option<&str> {
    caller.symbol.as_deref()?.split(LOCATION).next()
}

/// A caller's name. Without a symbol, it is the module and the offset, which `addr2line` can look
/// up.
pub fn describe(caller: &Caller) -> String {
    match caller.symbol.as_deref() {
        Some(symbol) if symbol.contains(LOCATION) => symbol.into(),
        Some(function) => format!("{function} in {}", caller.module),
        None => format!("{}+{:#x}", caller.module, caller.offset),
    }
}

/// A call as the program made it: `clEnqueueNDRangeKernel("radix_fft")`.
pub fn signature(call: &str, kernel: Option<&str>) -> String {
    kernel.map_or(call.into(), |kernel| format!("{call}({:?})", kernel_name(kernel)))
}

/// A C++ kernel's name as in its source. Any other is left as it is.
pub fn kernel_name(kernel: &str) -> String {
    // Separate compilation makes a static kernel's name unique, with a prefix that gives its length.
    let without_prefix = || {
        let (length, rest) = kernel.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    let kernel = without_prefix().unwrap_or(kernel);
    if kernel.starts_with("_Z") { readable(kernel) } else { kernel.into() }
}

/// A function's name without what varies between builds or fills a line: hashes,
/// type arguments, parameters, closures and the suffixes of a compiler's clones.
pub fn readable(symbol: &str) -> String {
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\boperator(\(\)|\[\]|[-+*/%^&|~!=<>,]+| \w+)"));
    // `<Type as Trait>::method` is known by its type.
    static QUALIFIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^<(&|mut |dyn )*([\w:]+)"));
    let whole = addr2line::demangle_auto(symbol.into(), None);
    if whole == symbol && !symbol.contains(['<', '{']) {
        return symbol.split('.').next().unwrap_or_default().into();
    }
    let whole = OPERATOR.replace_all(&whole, "operator").replace("->", "");
    let (mut depth, mut outside) = (0usize, String::new());
    for character in QUALIFIED.replace(&whole, "$2<").chars() {
        match character {
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    let outside = outside.replace(" const", "");
    let name = outside.split_whitespace().rfind(|word| word.contains(char::is_alphabetic));
    let parts = name.unwrap_or_default().trim_start_matches(['*', '&']).split("::");
    parts.filter(|part| !["", "operator"].contains(part)).collect::<Vec<_>>().join("::")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_what_varies_between_builds() {
        for (symbol, name) in [
            ("take", "take"),
            ("take.isra.0", "take"),
            ("_Z10eval_checkP2FpPKS_j", "eval_check"),
            ("_ZN6prover6commitIiEEvT_", "prover::commit"),
            ("_ZN6prover6commitEm.constprop.0", "prover::commit"),
            ("_ZNK6prover4Tree4sizeEv", "prover::Tree::size"),
            ("_ZN12_GLOBAL__N_14growEm", "grow"),
            ("_ZZ4mainENKUlvE_clEv", "main"),
            ("_ZN4TreelsEi", "Tree"),
            ("_ZN6prover6commit17h0123456789abcdefE", "prover::commit"),
            ("_ZN6prover6commit17h0123456789abcdefE.llvm.42", "prover::commit"),
            ("_ZN1a1b28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "a::b"),
            (
                "_ZN40_$LT$a..Hal$LT$T$GT$$u20$as$u20$b..X$GT$5alloc17h0123456789abcdefE",
                "a::Hal::alloc",
            ),
            ("_RNvCs1234_6prover6commit", "prover::commit"),
            ("alloc<u8>", "alloc"),
            ("{closure#0}", ""),
        ] {
            assert_eq!(readable(symbol), name, "{symbol}");
        }
    }

    #[test]
    fn a_static_kernel_loses_its_prefix() {
        assert_eq!(kernel_name("__nv_static_28__48d72b8b_7_whir_cu_aee30483__Z4foldPj"), "fold");
    }

    #[test]
    fn a_binding_is_known_by_its_source_folder() {
        assert!(is_system_source("/registry/src/fil-ocl-core-0.11.3/src/functions.rs"));
        assert!(!is_system_source("/projects/cust/src/main.rs"));
    }

    #[test]
    fn a_report_starts_past_the_programs_allocator() {
        let first = |names: &[&str]| {
            let caller = |name: &&str| Caller {
                module: "app".into(),
                offset: 0,
                symbol: Some((*name).into()),
            };
            function(past_allocator(&Vec::from_iter(names.iter().map(caller)))[0])
                .unwrap()
                .to_owned()
        };
        assert_eq!(
            first(&["_new_page", "a::vm_pool::grow", "a::DeviceBuffer::new", "commit"]),
            "commit"
        );
        assert_eq!(first(&["commit", "ThreadPool::run", "main"]), "commit");
        assert_eq!(first(&["Arena::alloc"]), "Arena::alloc");
    }

    #[test]
    fn only_the_programs_own_callers_are_kept() {
        let stack = [
            ("libOpenCL.so.1", Some("x")),
            ("libcuda.so.1", None),
            ("app", Some("cudaMalloc")),
            ("app", Some("cudarc::driver::alloc at core.rs:1")),
            ("libcufft.so.12", None),
            ("app", Some("cudaish::take at a.rs:2")),
            ("app", Some("clear")),
            ("libc.so.6", Some("__libc_start_main")),
            ("app", Some("_start")),
        ]
        .map(|(module, symbol)| Caller {
            module: module.into(),
            offset: 16,
            symbol: symbol.map(Into::into),
        });
        let own: Vec<_> = own_callers(&stack).map(describe).collect();
        assert_eq!(own, ["libcufft.so.12+0x10", "cudaish::take at a.rs:2", "clear in app"]);
    }
}
