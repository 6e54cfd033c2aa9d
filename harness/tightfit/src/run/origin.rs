//! What ties a trace to the command and the build that it was recorded from.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::{Plan, Program, inputs};
use crate::trace::Origin;

/// These start the real program, and differ from one machine to the next.
const LAUNCHERS: [&str; 12] = [
    "sh", "bash", "dash", "env", "python", "cargo", "uv", "node", "timeout", "nice", "time", "make",
];
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
const SCRIPTS: [&str; 3] = [".py", ".sh", ".js"];

/// How much of the command a trace tells. Provers are given private keys as arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disclosure {
    /// The trace is not kept, so no program is read.
    Nothing,
    /// The program's name and its digest.
    #[default]
    Program,
    /// Also a digest of the arguments.
    Digest,
    /// Also the arguments, which a scenario shows anyway.
    Arguments,
}

/// Whether a recorded trace still matches what would be run today.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    #[default]
    Fresh,
    /// With why it cannot be told.
    Unknown(String),
    /// The program would have run live, had it been built.
    Unbuilt(String),
    /// With what has changed.
    Stale(String),
}

pub(super) fn of(plan: &Plan, stage: &Stage) -> Option<Origin> {
    let inputs = plan.keeps_its_inputs().then(|| inputs::of(stage, plan)).flatten();
    let is_kept = plan.symbols && plan.disclosure > Disclosure::Nothing;
    is_kept.then(|| Origin { inputs, ..describe(plan, plan.disclosure) })
}

/// `user` is the first program that used the device in the recording.
pub fn freshness(recorded: Option<&Origin>, user: Option<&str>, plan: &Plan) -> Freshness {
    let Some(was) = recorded else {
        return Freshness::Unknown("it does not say what it was recorded from".into());
    };
    let now = describe(plan, Disclosure::Arguments);
    let differs = |was: &Option<String>, now| was.is_some() && was != now;
    let rebuilt =
        |(name, was): &(&String, &String)| now.programs.get(*name).is_some_and(|it| it != *was);
    if differs(&was.command_digest, &now.command_digest) {
        let known = was.env_digest.is_some() && was.command != now.command;
        let command = known.then(|| format!("`{}`", shell_words::join(&was.command)));
        Freshness::Stale(command.unwrap_or("another command, or other services".into()))
    } else if differs(&was.env_digest, &now.env_digest) {
        Freshness::Stale("a run with other variables".into())
    } else if let Some((name, _)) = was.programs.iter().find(rebuilt) {
        Freshness::Stale(format!("another build of {name}"))
    } else if let Some(inputs) = &was.inputs {
        inputs::freshness(inputs, plan)
    } else if let Some(name) = was.programs.keys().find(|name| !now.programs.contains_key(*name)) {
        Freshness::Unknown(format!("{name} is not here to compare with"))
    } else if was.programs.is_empty() {
        Freshness::Unknown("its command names no program of your own".into())
    } else if let Some(user) = user.filter(|it| !is_launcher(it) && !was.programs.contains_key(*it))
    {
        Freshness::Unknown(format!("{user} used the device, and the command does not name it"))
    } else if was.command_digest.is_none() {
        Freshness::Unknown("it was recorded without its arguments".into())
    } else {
        Freshness::Fresh
    }
}

/// Where a word of a command leads, if to a file.
pub fn locate(word: &Path, program: &Program, first: &[PathBuf]) -> Option<PathBuf> {
    if word.components().count() > 1 {
        return Some(program.folder.clone().unwrap_or_default().join(word))
            .filter(|it| it.is_file());
    }
    let path =
        program.env.get("PATH").map(Into::into).or_else(|| env::var_os("PATH")).unwrap_or_default();
    let folders = first.iter().cloned().chain(env::split_paths(&path));
    folders.map(|folder| folder.join(word)).find(|file| file.is_file())
}

pub fn describe(plan: &Plan, disclosure: Disclosure) -> Origin {
    let services = plan.services.iter().map(|service| &service.program);
    let all: Vec<&Program> = [&plan.program].into_iter().chain(services).collect();
    let mut programs = BTreeMap::<String, String>::new();
    for program in &all {
        let words = words(program);
        // A bug report must not reveal anything of the arguments, even the name of a file.
        let seen = if disclosure == Disclosure::Program { 1 } else { words.len() };
        for (position, word) in words.iter().enumerate().take(seen) {
            let before = words[..position].last().map(String::as_str);
            let file = own_program(word, before, program, &plan.program_folders);
            if let Some(Ok(digest)) = file.map(|file| digest(BufReader::new(File::open(file)?))) {
                let known = programs.entry(file_name(word).into()).or_default();
                if !known.contains(&digest) {
                    *known += &digest;
                }
            }
        }
    }
    // The folders on the way to a file differ between machines.
    let portable = |program: &&Program| {
        let words = words(program).into_iter().enumerate();
        let shorten = |(position, word): (usize, String)| {
            let is_a_place = position == 0 || word.starts_with('/');
            if is_a_place { file_name(&word).to_owned() } else { word }
        };
        words.map(shorten).collect::<Vec<_>>()
    };
    let commands: Vec<Vec<String>> = all.iter().map(portable).collect();
    let variables: Vec<_> = all.iter().map(|program| &program.env).collect();
    let of_json = |json: serde_json::Value| digest(json.to_string().as_bytes()).ok();
    let is_public = disclosure == Disclosure::Arguments;
    Origin {
        command: commands[0].iter().take(if is_public { usize::MAX } else { 1 }).cloned().collect(),
        command_digest: of_json(serde_json::json!(commands))
            .filter(|_| disclosure >= Disclosure::Digest),
        env_digest: of_json(serde_json::json!(variables)).filter(|_| is_public),
        programs,
        inputs: None,
    }
}

/// The command's words; for `sh -c`, its script's.
fn words(program: &Program) -> Vec<String> {
    let words: Vec<String> = program.command.iter().map(|it| it.display().to_string()).collect();
    match words.as_slice() {
        [shell, flag, script] if is_launcher(shell) && flag == "-c" => {
            // `NAME=value prover` must not put the value where the program's name goes.
            let starts_plainly =
                |all: &Vec<String>| all.first().is_some_and(|it| !it.contains('='));
            match shell_words::split(script) {
                Ok(inner) if starts_plainly(&inner) => inner,
                Ok(inner) => [vec![shell.clone()], inner].concat(),
                Err(_) => words,
            }
        }
        _ => words,
    }
}

/// The file that a word names, if that is run. Inputs and outputs are left out.
fn own_program(
    word: &str,
    before: Option<&str>,
    program: &Program,
    first: &[PathBuf],
) -> Option<PathBuf> {
    let (word, is_first) = (word.trim_end_matches([';', '&']), before.is_none());
    if is_launcher(word) {
        return None;
    }
    let beside = locate(&Path::new(".").join(word), program, &[]).filter(|_| !is_first);
    let file = beside.or_else(|| locate(Path::new(word), program, first))?;
    let runs = file.metadata().ok()?.permissions().mode() & 0o111 != 0
        || before.is_some_and(is_launcher)
        || SCRIPTS.iter().any(|ending| word.ends_with(ending));
    let is_a_tool = SYSTEM_FOLDERS.iter().any(|folder| file.starts_with(folder));
    (is_first || runs && !is_a_tool).then_some(file)
}

fn is_launcher(word: &str) -> bool {
    let name = file_name(word);
    LAUNCHERS.contains(&name) || name.starts_with("python3")
}

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or_default()
}

pub(super) fn digest(mut input: impl BufRead) -> io::Result<String> {
    let (mut hasher, mut length) = (crc32fast::Hasher::new(), 0);
    loop {
        let part = input.fill_buf()?;
        if part.is_empty() {
            return Ok(format!("{:08x}{length:08x}", hasher.finalize()));
        }
        hasher.update(part);
        let count = part.len();
        length += count;
        input.consume(count);
    }
}

/// Whether the program's file names OpenCL's library and nothing of CUDA's.
pub fn uses_opencl_alone(plan: &Plan) -> bool {
    let program = &plan.program;
    let file = locate(program.command[0].as_ref(), program, &plan.program_folders);
    let code = file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
    let has = |text: &str| memchr::memmem::find(&code, text.as_bytes()).is_some();
    has("libOpenCL.so") && !["libcuda", "libtorch", "cuInit"].into_iter().any(has)
}
