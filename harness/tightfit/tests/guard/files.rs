use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::Level::{Landlock, Nothing, View};
use crate::{Sandbox, Test};

macro_rules! tests {
    ($($levels:tt $steps:literal $test:ident,)*) => { &[$((stringify!($test), &$levels, $steps, $test)),*] };
}
pub(crate) use tests;

pub const TESTS: &[Test] = tests![
    [View, Landlock, Nothing] "" doctor_names_the_guard,
    [View] "" a_dry_run_sees_its_writes_and_changes_nothing,
    [View] "" the_report_names_what_would_have_been_lost_and_no_cache,
    [View] "" folders_can_be_renamed_and_files_moved_between_mounts,
    [View] "mount=disk" a_mount_and_the_folder_that_holds_it_are_in_the_view,
    [View] "" a_file_or_a_new_folder_can_be_kept,
    [View] "" services_and_the_command_share_one_view,
    [View] "" each_run_of_a_search_starts_from_the_same_files,
    [View] "" a_control_writes_nothing_even_under_a_kept_path,
    [View] "" a_run_that_turns_out_real_keeps_its_writes,
    [View, Landlock] "" a_run_inside_a_run_is_guarded_too,
    [View, Landlock] "" writes_under_a_kept_folder_are_real,
    [View, Landlock] "" settings_in_the_home_folder_are_seen,
    [View, Landlock] "" streams_and_sockets_lead_outside,
    [View, Landlock] "" the_runner_leaves_its_results,
    [Landlock] "" a_refused_write_makes_a_failure_inconclusive,
    [Landlock] "" private_folders_and_shared_memory_can_be_written,
    [Landlock] "no-listener" unmonitored_any_failure_may_be_ours,
    [Landlock, Nothing] "" an_opencl_program_needs_no_guard,
    [Nothing] "" with_no_guard_a_dry_run_must_be_allowed,
];

const CUDA: &str = "limits take 1";

fn doctor_names_the_guard(sandbox: &Sandbox) {
    let name = match sandbox.machine.level {
        View => "view",
        Landlock => "Landlock",
        Nothing => "none",
    };
    let ran = sandbox.shell("tightfit doctor");
    ran.exits(0).says("dry  CUDA    yes").says(&format!("guard on files        {name}"));
}

fn a_dry_run_sees_its_writes_and_changes_nothing(sandbox: &Sandbox) {
    let project = &sandbox.project;
    let elsewhere = ["/tmp", "/var/tmp", "/dev/shm"].map(|it| tempfile::tempdir_in(it).unwrap());
    let mut folders = vec![project.path("deep/er"), project.path("home")];
    folders.extend(elsewhere.iter().map(|folder| folder.path().join("own")));
    let mut script = String::from(CUDA);
    for folder in &folders {
        fs::create_dir_all(folder).unwrap();
        fs::set_permissions(folder.parent().unwrap(), fs::Permissions::from_mode(0o755)).unwrap();
        ["model", "log", "gone"].iter().for_each(|it| fs::write(folder.join(it), "old").unwrap());
        if sandbox.machine.becomes_nobody() {
            crate::give_away(folder);
        }
        script += &format!(
            "; cd {}; echo new > model; echo er >> log; rm gone; mkdir made; echo $(cat model log; ls)",
            folder.display()
        );
    }
    for flags in ["", "--on dry"] {
        let ran = sandbox.run(flags, &script);
        assert_eq!(ran.verdict("fits").stdout, "new older log made model\n".repeat(folders.len()));
        for folder in &folders {
            let files =
                fs::read_dir(folder).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap());
            assert_eq!(files.collect::<Vec<_>>(), [b"old"; 3], "{}", folder.display());
        }
    }
}

fn the_report_names_what_would_have_been_lost_and_no_cache(sandbox: &Sandbox) {
    let project = &sandbox.project;
    ["work/z.pt", "work/opened"].iter().for_each(|name| drop(project.write(name, "old")));
    let script = format!(
        "{CUDA}; mkdir __pycache__ ~/.cache t; touch t/CACHEDIR.TAG t/a __pycache__/a ~/.cache/b a ~/b ../c; : >> opened; echo > z.pt"
    );
    let ran = sandbox.shell(&format!(
        "cd work; tightfit run --device t4 --json ../outcome.json --trace ../t -- sh -c '{script}'"
    ));
    let note = "the run's changes to z.pt, a, .../c and ~/b were thrown away";
    assert!(ran.verdict("fits").says(note).json["notes"].to_string().contains(note));
    let trace = String::from_utf8_lossy(&fs::read(project.path("t")).unwrap()).into_owned();
    assert!(!trace.contains(project.path("").to_str().unwrap()));
}

fn folders_can_be_renamed_and_files_moved_between_mounts(sandbox: &Sandbox) {
    sandbox.project.write("checkpoint/weights", "old");
    // Unlike `mv`, Perl does not fall back on copying.
    let script = r#"echo new > $TMPDIR/draft
        perl -e 'rename "checkpoint", "previous" and rename "$ENV{TMPDIR}/draft", "checkpoint" or die $!'
        cat previous/weights checkpoint"#;
    sandbox.run("", &format!("{CUDA}; {script}")).verdict("fits").says("oldnew");
    assert_eq!(sandbox.project.read("checkpoint/weights"), "old");
}

fn a_mount_and_the_folder_that_holds_it_are_in_the_view(sandbox: &Sandbox) {
    sandbox.project.write("model", "old");
    let script = "cat disk/old model; rm disk/old; echo 1 > disk/old; echo 2 > model; echo 3 > new; echo $(cat disk/old model new)";
    let ran = sandbox.run("", &format!("{CUDA}; {script}"));
    ran.verdict("fits").says("oldold1 2 3").says("the mount holds old");
    assert_eq!(sandbox.project.read("model"), "old");
    assert!(!sandbox.project.path("new").exists());
}

fn a_file_or_a_new_folder_can_be_kept(sandbox: &Sandbox) {
    let project = &sandbox.project;
    project.write("log", "old");
    let script =
        "mkdir -p new/cache; echo a > new/cache/a; echo b > draft; mv draft log; touch new/other";
    let flags = "--keep-writes new/cache --keep-writes log";
    sandbox
        .run(flags, &format!("{CUDA}; {script}"))
        .verdict("fits")
        .says("changes to new/other were");
    assert_eq!([project.read("new/cache/a"), project.read("log")], ["a\n", "b\n"]);
    assert!(!project.path("new/other").exists());
}

fn services_and_the_command_share_one_view(sandbox: &Sandbox) {
    let scenario = "device: t4\non: dry\ntimeout: 60s\nrun: limits take $(cat size)\n\
        services: [{run: 'echo 1 > draft; mv draft size; exec sleep 60', ready: {file: size}}]";
    sandbox.project.write("s.yaml", scenario);
    sandbox.shell("tightfit run s.yaml").exits(0);
    assert!(!sandbox.project.path("size").exists());
}

fn each_run_of_a_search_starts_from_the_same_files(sandbox: &Sandbox) {
    let script = "test -e cache || limits take 16000 && mkdir cache && limits take 1";
    for jobs in [1, 3] {
        let matrix =
            format!("tightfit matrix --device h200,rtx-4090,t4 -j {jobs} -- sh -c '{script}'");
        sandbox.shell(&matrix).exits(1).says("fits on 2 of 3");
    }
    // Real results too.
    sandbox.project.write("s.yaml", "device: t4\non: cpu\nrun: upload result; touch cache");
    sandbox
        .shell("tightfit fit s.yaml && tightfit gate --baseline b.yaml --update s.yaml")
        .exits(0);
    assert!(!sandbox.project.path("cache").exists());
    sandbox.shell("tightfit run s.yaml && test -e cache").exits(0);
}

fn a_control_writes_nothing_even_under_a_kept_path(sandbox: &Sandbox) {
    sandbox.run("--on dry --keep-writes .", "upload result; echo ran >> log").verdict("fits");
    assert_eq!(sandbox.project.read("log"), "ran\n");
}

fn a_run_that_turns_out_real_keeps_its_writes(sandbox: &Sandbox) {
    let project = &sandbox.project;
    ["proof", "out/stale", "gone/a", "target/a"]
        .iter()
        .for_each(|it| drop(project.write(it, "old")));
    std::os::unix::fs::symlink("target", project.path("link")).unwrap();
    let script = "upload result; echo new > proof; rm -r out gone link; mkdir out link ~/.kernels
        echo new > out/fresh; ln -s proof latest; touch link/b ~/.kernels/t4";
    let with_cuda = sandbox.run("", &format!("{script}; {CUDA}"));
    with_cuda.verdict("fits").says("were thrown away");
    assert_eq!(project.read("proof"), "old");

    sandbox.run("", script).verdict("fits");
    let listing =
        sandbox.shell("cat latest out/fresh; find gone home link out target | sort").stdout;
    assert_eq!(listing, "new\nnew\nhome\nlink\nlink/b\nout\nout/fresh\ntarget\ntarget/a\n");
}

fn a_run_inside_a_run_is_guarded_too(sandbox: &Sandbox) {
    sandbox.project.write("out/model", "old");
    let inner =
        format!("tightfit run --on dry --device t4 -- sh -c '{CUDA}; echo new > out/model; true'");
    let ran = sandbox.run("--keep-writes out", &format!("{inner}; cat out/model"));
    ran.says("tightfit: fits on t4");
    assert_eq!([ran.stdout, sandbox.project.read("out/model")], ["old"; 2]);
}

fn writes_under_a_kept_folder_are_real(sandbox: &Sandbox) {
    let project = &sandbox.project;
    ["model", "s/cache/a", "home/.cache/hub/a"]
        .iter()
        .for_each(|it| drop(project.write(it, "old")));
    let script = format!("{CUDA}; echo new | tee cache/a ~/.cache/hub/b ../model; true");
    let scenario = format!("device: t4\nrun: {script}\nkeep_writes: [cache, ~/.cache/hub]");
    project.write("s/s.yaml", scenario);
    sandbox.shell("tightfit run s/s.yaml").exits(0).says(".../model");
    let after = ["s/cache/a", "home/.cache/hub/b", "model"].map(|name| project.read(name));
    assert_eq!(after, ["new\n", "new\n", "old"]);
    for (path, why) in [("''", "an empty path"), ("$HOME/a", "takes no variable")] {
        project.write("bad.yaml", format!("device: t4\nrun: {CUDA}\nkeep_writes: {path}"));
        sandbox.shell("tightfit run bad.yaml").exits(2).says(why);
    }
    sandbox.run("--keep-writes .", &format!("{CUDA}; echo new > model")).verdict("fits");
    assert_eq!(project.read("model"), "new\n");
}

fn settings_in_the_home_folder_are_seen(sandbox: &Sandbox) {
    sandbox.project.write("home/.prover/size", "16000");
    for flags in ["", "--keep-home"] {
        let script = "echo 1 > ~/.prover/new || true; limits take $(cat ~/.prover/size || echo 1)";
        sandbox.run(flags, script).verdict("out-of-memory");
        assert!(!sandbox.project.path("home/.prover/new").exists());
    }
}

fn streams_and_sockets_lead_outside(sandbox: &Sandbox) {
    let _server = UnixListener::bind(sandbox.project.path("server.socket")).unwrap();
    let script = format!("{CUDA}; upload must unix=server.socket; echo again >> /dev/stdout");
    sandbox.shell(&format!("tightfit run --device t4 -- sh -ec '{script}' > log")).exits(0);
    assert!(sandbox.project.read("log").ends_with("socket worked\nagain\n"));
    let piped = "mkfifo sizes; echo 1 > sizes & tightfit run --device t4 --timeout 60s -- sh -c 'limits take $(cat sizes)'";
    sandbox.shell(piped).exits(0);
}

fn the_runner_leaves_its_results(sandbox: &Sandbox) {
    sandbox.shell(&format!("TIGHTFIT_RESULTS=results tightfit runner --device t4 {CUDA}")).exits(0);
    assert_eq!(fs::read_dir(sandbox.project.path("results")).unwrap().count(), 1);
}

fn a_refused_write_makes_a_failure_inconclusive(sandbox: &Sandbox) {
    let model = sandbox.project.write("model", "old");
    let before = model.metadata().unwrap().permissions();
    let truncate = r#"perl -e 'truncate "model", 0 or die'"#;
    for write in ["echo > model", "rm model", "mv model other", "chmod 0 model", truncate] {
        let ran = sandbox.run("", &format!("{CUDA}; {write}"));
        ran.exits(125).says("refused its writes to model").says("--keep-writes");
        assert_eq!(sandbox.project.read("model"), "old");
    }
    assert_eq!(model.metadata().unwrap().permissions(), before);
    sandbox
        .run("", &format!("{CUDA}; mkdir __pycache__ || mkdir -p home; false"))
        .verdict("failed");
}

fn private_folders_and_shared_memory_can_be_written(sandbox: &Sandbox) {
    let others = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    fs::set_permissions(others.path(), fs::Permissions::from_mode(0o666)).unwrap();
    let (others, own) = (others.path(), others.path().with_extension("own"));
    let script =
        format!("mkdir ~/.cache; echo | tee ~/a ~/.cache/a $TMPDIR/a /dev/null {}", own.display());
    sandbox.run("", &format!("{CUDA}; {script}")).verdict("fits");
    sandbox.run("", &format!("{CUDA}; echo > {}", others.display())).verdict("inconclusive");
    assert!(!own.exists() && fs::read(others).unwrap().is_empty());
    assert_eq!(fs::read_dir(sandbox.project.path("home")).unwrap().count(), 0);
}

fn unmonitored_any_failure_may_be_ours(sandbox: &Sandbox) {
    sandbox.run("", CUDA).verdict("fits");
    sandbox.run("", &format!("{CUDA}; touch new")).exits(125).says("--keep-writes");
}

fn an_opencl_program_needs_no_guard(sandbox: &Sandbox) {
    sandbox
        .shell("tightfit run --device t4 -- upload result must 'child=echo 42 > proof'")
        .exits(0);
    assert_eq!(sandbox.project.read("proof"), "42\n");
}

fn with_no_guard_a_dry_run_must_be_allowed(sandbox: &Sandbox) {
    let script = format!("touch ran; {CUDA}");
    for flags in ["", "--on dry", "--keep-writes cache"] {
        sandbox.run(flags, &script).exits(2).says("--keep-writes /");
    }
    assert!(!sandbox.project.path("ran").exists());
    sandbox.run("--keep-writes /", &script).verdict("fits");
    sandbox
        .shell(&format!("TIGHTFIT_ALLOW_UNGUARDED=1 tightfit run --device t4 -- {CUDA}"))
        .exits(0);
}
