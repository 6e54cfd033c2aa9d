//! <https://github.com/vllm-project/vllm/issues/55827> and 56830: a server takes the fall in the
//! card's free memory for its own use.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context as _, Result, ensure};

use crate::driver::{Context, GIB, MIB};

const WORKSPACE: usize = GIB;
/// A context, a first reading, the weights, a second reading, the cache.
const STEPS: usize = 5;

#[derive(clap::Args)]
pub struct Server {
    /// The size of its weights, in GiB
    weights: u16,
    /// Its share of the card
    percent: u8,
    /// Wait for a line of input before each step and before the end, and print one after each step
    #[arg(long)]
    stepped: bool,
}

impl Server {
    pub fn run(&self) -> Result<()> {
        let context = self.step(Context::open)?;
        let before = self.step(|| context.free_memory())?;
        self.step(|| context.allocate(usize::from(self.weights) * GIB))?;
        let after = self.step(|| context.free_memory())?;
        self.step(|| {
            let fall = before.checked_sub(after).context("free memory rose during start-up")?;
            let share = context.device.total()? / 100 * usize::from(self.percent);
            let cache = (share / MIB).cast_signed() - ((fall + WORKSPACE) / MIB).cast_signed();
            eprintln!(
                "the server with {} GiB of weights has {cache} MiB for its cache",
                self.weights
            );
            ensure!(cache > 0, "there is no memory for the cache");
            context.allocate(cache.cast_unsigned() * MIB)
        })?;
        self.wait()
    }

    fn wait(&self) -> Result<()> {
        if self.stepped {
            io::stdin().read_line(&mut String::new())?;
        }
        Ok(())
    }

    fn step<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        self.wait()?;
        let done = action()?;
        if self.stepped {
            println!();
        }
        Ok(done)
    }
}

#[derive(clap::Args)]
pub struct Pair {
    /// Start the second once the first is up, in place of step for step
    #[arg(long)]
    in_turn: bool,
}

impl Pair {
    pub fn run(&self) -> Result<()> {
        let mut servers = [Running::start("4", "30")?, Running::start("2", "20")?];
        for turn in 0..2 * STEPS {
            servers[if self.in_turn { turn / STEPS } else { turn % 2 }].step()?;
        }
        let mut all_up = true;
        for Running { child, .. } in &mut servers {
            all_up &= child.wait()?.success();
        }
        ensure!(all_up, "a server did not start");
        Ok(())
    }
}

struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Running {
    fn start(weights: &str, percent: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["vllm-server", weights, percent, "--stepped"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("the output is piped")?);
        Ok(Self { child, output })
    }

    /// Returns once the step is done, or the server has ended.
    fn step(&mut self) -> Result<()> {
        writeln!(self.child.stdin.as_mut().context("the input is piped")?)?;
        self.output.read_line(&mut String::new())?;
        Ok(())
    }
}
