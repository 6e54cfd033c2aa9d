//! Runs on noexec, read-only and full file systems, each mounted in a namespace of the test's own.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::{Project, Ran, build_c, with_cl};

const RUN: &str = "tightfit run --device t4 --on dry";

/// A project in which one folder is a file system of its own.
struct MountedProject {
    project: Project,
    /// Keeps the namespace alive, until its input is closed.
    holder: Child,
}

impl MountedProject {
    fn new(folder: &str, options: &str) -> Self {
        let project = with_cl();
        fs::create_dir(project.path(folder)).unwrap();
        let script = format!("mount -t tmpfs -o {options} none {folder} && echo && exec cat");
        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", &script]);
        unshare.current_dir(project.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = unshare.spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("the disk is mounted");
        Self { project, holder }
    }

    /// Runs a line for `sh` inside the namespace, with `tightfit` on the path.
    fn shell(&self, line: &str) -> Ran {
        let line = format!(r#"PATH="$0:$PATH"; {line}"#);
        let programs = PathBuf::from(env!("CARGO_BIN_EXE_tightfit")).with_file_name("");
        let arguments = shell_words::join(["sh", "-c", &line, programs.to_str().unwrap()]);
        self.project.shell(&format!(
            "env -u CI -u INSTA_UPDATE nsenter --target {} --user --mount --wd --preserve-credentials {arguments}",
            self.holder.id()
        ))
    }

    /// The name and bytes of each file in a folder, as the namespace sees it.
    fn files(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        let mut files = Vec::new();
        for entry in fs::read_dir(format!("/proc/{}/cwd/{folder}", self.holder.id())).unwrap() {
            let entry = entry.unwrap();
            let bytes = fs::read(entry.path()).unwrap_or_else(|error| panic!("{entry:?}: {error}"));
            files.push((entry.file_name().into_string().unwrap(), bytes));
        }
        files.sort();
        files
    }
}

impl Drop for MountedProject {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.holder.wait();
    }
}

pub fn a_noexec_tmpdir_works() {
    build_c("machine", &[]);
    let mounted = MountedProject::new("disk", "noexec");
    let shell = |line: &str| mounted.shell(&format!(r#"TMPDIR="$PWD/disk" {line}"#));
    shell(&format!("{RUN} -- cl take=1 launch=0,0 take=99999"))
        .exits(1)
        .says("refused   clEnqueueWriteBuffer");
    shell("tightfit doctor").exits(0).says("dry  CUDA    yes");
    shell("machine no-namespaces -- tightfit doctor").exits(0).says("dry  CUDA    yes");
    assert_eq!(mounted.files("disk"), []);
}

pub fn a_read_only_disk_is_a_clear_error() {
    let mounted = MountedProject::new("disk", "ro");
    mounted.shell(&format!(r#"TMPDIR="$PWD/disk" {RUN} -- cl take=1"#)).exits(2).says("set TMPDIR");
    let traced = mounted.shell(&format!("{RUN} --trace disk/trace -- cl take=1"));
    traced.exits(2).says("cannot write disk/trace");
}

pub fn a_tmpdir_that_is_too_small_is_left_empty() {
    let mounted = MountedProject::new("disk", "size=100k");
    let ran = mounted.shell(&format!(r#"TMPDIR="$PWD/disk" {RUN} -- cl take=1"#));
    ran.exits(2).says("No space left");
    assert_eq!(mounted.files("disk"), []);
}

/// The second process cannot record its refusal.
pub fn a_disk_that_fills_during_the_run_is_inconclusive() {
    let mounted = MountedProject::new("disk", "size=48m");
    let script = "cl take=1; head -c 64M /dev/zero > disk/filler; cl take=99999; rm disk/filler";
    let line = format!(r#"TMPDIR="$PWD/disk" {RUN} --keep-writes disk -- sh -c '{script}'"#);
    mounted.shell(&line).exits(125).says("is the disk full");
    assert_eq!(mounted.files("disk"), []);
}

pub fn files_stay_whole_when_their_replacements_do_not_fit() {
    let mounted = MountedProject::new("snapshots", "size=100k");
    let take = |size| {
        let scenario = format!("device: t4\non: dry\nrun: [cl, take={size}]\n");
        mounted.project.write("scenarios/s.yaml", scenario);
    };
    let (accept, update) = (
        "INSTA_UPDATE=always tightfit test",
        "tightfit gate --baseline snapshots/baseline.yaml --update",
    );
    take(1);
    mounted.shell(accept).exits(0).says("1 passed");
    mounted.shell(update).exits(0);
    mounted.shell(&format!("{RUN} --trace snapshots/trace -- cl take=1")).exits(0);
    let before = mounted.files("snapshots");
    assert_eq!(before.len(), 3);

    mounted.shell("head -c 1M /dev/zero > snapshots/filler").says("No space left");
    take(9);
    for (line, code) in [
        (accept, 101),
        ("tightfit test", 101),
        (update, 2),
        (&format!("{RUN} --trace snapshots/trace -- cl take=9"), 2),
        (&format!("{RUN} --json snapshots/json -- cl take=9"), 2),
    ] {
        mounted.shell(line).exits(code).says("No space left");
    }
    mounted.shell("rm snapshots/filler").exits(0);
    assert!(mounted.files("snapshots") == before, "a file on the full disk was changed");
}

/// The kernel's count of such kills is mocked.
pub fn a_kill_for_the_hosts_memory_says_nothing_of_the_card() {
    let mounted = MountedProject::new("disk", "size=100k");
    mounted.shell("echo oom_kill 0 > vmstat && mount --bind vmstat /proc/vmstat").exits(0);
    let counted = format!("{RUN} --keep-writes . -- sh -c 'echo oom_kill 1 > vmstat; kill -9 $$'");
    mounted.shell(&counted).exits(125).says("own memory ran out");
    mounted.shell(&format!("{RUN} -- sh -c 'kill -9 $$'")).exits(1).says("failed on t4");
}
