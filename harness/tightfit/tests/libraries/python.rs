//! Python programs. The frameworks are too large for these tests, so scripts here play their part,
//! and `tools/measure/frameworks` runs the real ones.

use crate::support::{MIB, Project, Ran};

const START: &str = "\
import ctypes
cuda = ctypes.CDLL('libcudart.so.12')
def take(mib):
    assert cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(mib << 20)) == 0
";

fn run_in(project: &Project, flags: &str, script: &str) -> Ran {
    project.write("script.py", format!("{START}{script}"));
    project.run(&format!("--on dry --device t4 {flags} -- python3 script.py"))
}

fn run(script: &str) -> Ran {
    run_in(&Project::new(), "", script)
}

#[test]
fn a_report_names_the_scripts_own_lines() {
    let ran = run("def größe():\n    take(10240)\ngröße()\ntake(9216)\n");
    ran.verdict("out-of-memory").says("in take at script.py:4 < größe at script.py:6");
    assert_eq!(
        ran.json["call_stack"],
        serde_json::json!(["take at script.py:4", "<module> at script.py:8"])
    );
}

#[test]
fn the_programs_own_sitecustomize_still_runs() {
    let project = Project::new();
    project.write("own/sitecustomize.py", "IS_OWN = True\n");
    project
        .write("script.py", format!("{START}import sitecustomize\ntake(sitecustomize.IS_OWN)\n"));
    let line = "export PYTHONPATH=$PYTHONPATH:own; exec python3 script.py";
    project.write("start.sh", line);
    project.run("--on dry --device t4 -- sh start.sh").verdict("fits");
}

#[test]
fn a_count_with_a_bound_passes_only_if_it_fits_at_that_bound() {
    let with_bound = |mib: u64| {
        run(&format!(
            "from _tightfit import driver\ntake(2)\ndriver.note('made_up', 'count')\n\
             driver.note('bounded', 'count')\ntake({mib} if driver.attach()[1] else 2)\n"
        ))
    };
    let ran = with_bound(1000);
    ran.verdict("fits").says("this is the worst case");
    assert_eq!(ran.number("/devices/0/peak_live_bytes"), 1002 * MIB);
    with_bound(20_000).verdict("inconclusive").says("passes with the least count");
}

#[test]
fn a_size_from_a_kernel_of_one_thread_is_computed() {
    let asking = |mib: u64, threads: u32| {
        run(&format!(
            "driver, word = ctypes.CDLL('libcuda.so.1'), ctypes.c_void_p
module, kernel, slot, size = word(), word(), word(), ctypes.c_uint()
cuda.cudaMalloc(ctypes.byref(slot), ctypes.c_size_t(4))
driver.cuModuleLoadData(ctypes.byref(module), b'''.version 6.3\n.target sm_50\n.address_size 64
.visible .entry ask(.param .u64 out) {{ .reg .u64 a; ld.param.u64 a, [out]; st.global.u32 [a], {mib}; ret; }}''')
driver.cuModuleGetFunction(ctypes.byref(kernel), module, b'ask')
driver.cuLaunchKernel(kernel, 1, 1, 1, {threads}, 1, 1, 0, None, (word * 1)(ctypes.addressof(slot)), None)
driver.cuMemcpyDtoH_v2(ctypes.byref(size), slot, ctypes.c_size_t(4))
take(size.value)
"
        ))
    };
    assert_eq!(asking(300, 1).verdict("fits").number("/devices/0/peak_live_bytes") / MIB, 300);
    asking(30_000, 1).verdict("out-of-memory");
    asking(300, 2).verdict("inconclusive");
}

#[test]
fn a_watch_ends_when_anything_writes_there() {
    run("from _tightfit import driver
start = ctypes.c_size_t()
cuda.cudaMalloc(ctypes.byref(start), ctypes.c_size_t(4096))
for offset in (0, 512):
    driver.watch(start.value + offset, 512)
cuda.cudaMemset(ctypes.c_size_t(start.value + 600), 0, ctypes.c_size_t(1))
assert [driver.check_watch(start.value + offset, 512) == 0 for offset in (0, 512)] == [True, False]
")
    .verdict("fits");
}

#[test]
fn a_frameworks_peak_is_split_and_its_segments_are_no_leak() {
    let project = Project::new();
    let script = "from _tightfit import driver
take(2)
driver.note_use('PyTorch', 0, {'weights': 1 << 30, 'activations': 3 << 30}, 4 << 30, False)
for _ in range(30):
    take(1024)
";
    let ran = run_in(&project, "--html page.html", script);
    ran.verdict("out-of-memory").says("PyTorch    1024 MiB  weights");
    assert_eq!(ran.json["cause"]["kind"], "working-set");
    assert!(project.read("page.html").contains("<td>activations</td>"));
}

/// One tensor takes each of these sizes in turn. As in PyTorch, the old ones are kept until a refusal.
fn with_a_cache(sizes: &str) -> Ran {
    run(&format!(
        "from _tightfit import driver
cache, highest, most = {{}}, {{}}, 0
def cached(mib):
    block = ctypes.c_void_p()
    if cuda.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(mib << 20)) == 0:
        cache[mib] = block
    return mib in cache
for mib in {sizes}:
    if not cached(mib):
        while cache:
            cuda.cudaFree(cache.popitem()[1])
        assert cached(mib)
    parts, most = {{'activations': mib << 20, 'idle cache': sum(cache) - mib << 20}}, max(most, mib)
    highest = max(parts, highest, key=lambda it: sum(it.values()))
    driver.note_use('PyTorch', 0, highest, most << 20, False)
"
    ))
}

#[test]
fn a_frameworks_idle_cache_is_no_part_of_the_need() {
    // The second fills even the control's ample memory with its cache.
    for last in [30_000, 150_000] {
        let ran = with_a_cache(&format!("range(5000, {last} + 1, 5000)"));
        ran.verdict("out-of-memory").says("needs     at least");
        assert!((last..last + 300).contains(&(ran.number("/needs_bytes") / MIB)), "{}", ran.stderr);
    }
}

#[test]
fn a_card_that_is_full_of_idle_cache_is_not_marginal() {
    let room = with_a_cache("[2]").number("/headroom_bytes") / MIB;
    let full_of_cache = with_a_cache(&format!("[5000, {}]", room - 5000));
    assert_eq!(full_of_cache.verdict("fits").json["marginal"], false);
    assert_eq!(with_a_cache(&format!("[{room}]")).verdict("fits").json["marginal"], true);
}

/// It takes three quarters of the card, and refuses what does not fit in that.
const JAX: &str = "\
import __main__, ctypes, types
total = ctypes.c_size_t()
__main__.cuda.cudaMemGetInfo(ctypes.byref(ctypes.c_size_t()), ctypes.byref(total))
pool, used = total.value * 3 // 4 >> 20, 0
__main__.take(pool)
def use(mib):
    global used
    if mib > pool:
        raise RuntimeError('RESOURCE_EXHAUSTED: Out of memory')
    used = mib << 20
_src = types.SimpleNamespace(xla_bridge=types.SimpleNamespace(_backends=['cuda']))
def local_devices(backend):
    return [types.SimpleNamespace(local_hardware_id=0, memory_stats=lambda: {'peak_bytes_in_use': used})]
";

#[test]
fn a_reservation_is_named_and_its_own_refusal_is_out_of_memory() {
    let project = Project::new();
    project.write("jax.py", JAX);
    let ran = run_in(&project, "", "import jax\njax.use(100)\n");
    ran.verdict("fits").says("the peak is a reservation: JAX").says("used at most 100 MiB");
    let ran = run_in(&project, "", "import jax\njax.use(20000)\n");
    ran.verdict("out-of-memory").says("JAX's own allocator");
    assert!((20_000..20_300).contains(&(ran.number("/needs_bytes") / MIB)));
}
