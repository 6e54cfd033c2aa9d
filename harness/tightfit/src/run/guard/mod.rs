//! Keeps a run's writes off the user's files, and its made-up results off the network.
//!
//! A run gets the best guard that the machine allows: a view in which writes are thrown away, or
//! else Landlock, which refuses them. The supervisor monitors the system calls of either.

mod builder;
mod changes;
mod folders;
mod home;
mod landlock;
mod names;
mod view;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use changes::Change;
use folders::Folders;
use tightfit_model::Api;
use tightfit_protocol::guard::{self, Orders, Report, Writes};
use view::View;

use super::stage::Stage;
use super::{Plan, merge, origin};
use crate::target::Place;
use crate::trace::{Ending, GuardRecord, ProcessStatus};

/// Lets runs go ahead on a machine that has no guard. It changes nothing on one that has.
pub const UNGUARDED_VARIABLE: &str = "TIGHTFIT_ALLOW_UNGUARDED";

/// PoCL keys this cache by its own build and the source, so no run can spoil it.
const POCL_CACHE: &str = "POCL_CACHE_DIR";

/// In the run's folder: the programs that the run built in its view, which call stacks point into.
const BUILT: &str = "built";

/// The best guard on files that this machine has. The two weaker ones carry the reason that there
/// is no view.
pub enum Level {
    View,
    Landlock(String),
    Nothing(String),
}

pub fn level() -> &'static Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| match builder::try_out() {
        Ok(()) => Level::View,
        Err(why) if landlock::is_available() => Level::Landlock(format!("{why:#}")),
        Err(why) => Level::Nothing(format!("{why:#}")),
    });
    &LEVEL
}

/// Whether a run that names no place should do without the dry driver, and so without a guard.
///
/// A view can keep a program's writes once it has turned out to use OpenCL alone. With no view
/// that must be told beforehand, from the program's file.
pub fn must_run_for_real(plan: &Plan) -> bool {
    if plan.discards_writes || !plan.services.is_empty() || matches!(level(), Level::View) {
        return false;
    }
    origin::uses_opencl_alone(plan)
}

/// The program or library that the run in this folder saw at a path.
pub fn code_at(path: &Path, run: &Path) -> PathBuf {
    let built = folders::resolve(path).map(|path| folders::beneath(&run.join(BUILT), &path));
    built.ok().filter(|built| built.is_file()).unwrap_or_else(|| path.to_owned())
}

pub struct Guard {
    files: Files,
    folders: Folders,
    /// The paths whose writes are to be real.
    kept: Vec<PathBuf>,
    /// The run's results are real unless it uses CUDA.
    may_be_real: bool,
    keeps_home: bool,
}

enum Files {
    Unguarded,
    View(View),
    Landlock(Vec<PathBuf>),
}

impl Guard {
    /// Sets the guard up. It also gives the programs their home folder, and writes the supervisors'
    /// orders.
    pub fn raise(stage: &mut Stage, plan: &Plan, on: Place) -> Result<Self> {
        let is_dry = on == Place::Dry || plan.cuda_runs_dry;
        let always_discards = on == Place::Dry || plan.discards_writes || plan.is_control;
        let folders = Folders::of(plan)?;
        let mut kept = kept_paths(plan, &folders)?;
        if plan.is_control && matches!(level(), Level::View) {
            kept.clear();
        }
        let keeps_all = kept.iter().any(|path| path.parent().is_none());
        let mut orders = Orders {
            guards_network: is_dry && (!plan.allows_network || plan.is_control),
            forbids_ports: plan.forbids_ports,
            reports_inputs: plan.keeps_its_inputs(),
            writable: vec![stage.folder().canonicalize()?],
            ..Orders::default()
        };
        let files = match (always_discards || is_dry) && !keeps_all {
            true => guard_files(stage, &folders, &kept, &mut orders)?,
            false => Files::Unguarded,
        };
        // Provers cache binaries by the device's name, and ours must not be taken for the card's.
        let has_own_home = plan.keeps_home
            || matches!(files, Files::View(_))
            || on == Place::Gpu && matches!(files, Files::Unguarded)
            || folders.home.as_ref().is_some_and(|home| is_under_any(home, &kept));
        if !has_own_home {
            let private = stage.make_private_home()?;
            if let Some(own) = &folders.home {
                home::furnish(&private, own, &kept, orders.writes == Writes::Refused)?;
            }
        }
        if orders.guards_network {
            fs::write(stage.path(guard::NETWORK), "")?;
        }
        fs::write(stage.path(guard::ORDERS), orders.to_bytes())?;
        let may_be_real = !always_discards;
        Ok(Self { files, folders, kept, may_be_real, keeps_home: plan.keeps_home })
    }

    /// Calls `work`, which starts the run's programs, under the guard.
    pub fn around<T: Send>(
        &self,
        stage: &Stage,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let Files::Landlock(writable) = &self.files else { return work() };
        // Landlock binds one thread for good, and whatever that thread starts.
        let confined = || {
            landlock::confine_this_thread(writable)?;
            stage.lend_libraries_through_this_thread()?;
            work()
        };
        thread::scope(|scope| scope.spawn(confined).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Makes real what is to be kept, throws the rest away, and adds to `ending` what happened.
    pub fn lower(self, stage: &mut Stage, ending: &mut Ending) -> Result<()> {
        let at_work = merge::apis_at_work(stage.folder());
        let is_plain_success =
            at_work.is_none() && ending.command == Some(ProcessStatus::Exited(0));
        let is_opencl_alone = at_work.is_some_and(|apis| apis == [Api::OpenCl]);
        let ledger = super::ledger(stage);
        let saw_all = !ledger.incomplete && !ledger.read_unknown;
        let is_real = self.may_be_real && saw_all && (is_opencl_alone || is_plain_success);
        ending.guard = self.read_reports(stage);
        ending.guard.needed_none = is_real && ending.guard != GuardRecord::default();
        match &self.files {
            Files::Unguarded => {}
            Files::Landlock(_) => landlock::clear_shm(stage),
            Files::View(view) => {
                let keeps = |change: &Change| {
                    let may_cache_the_spoofed_name =
                        !self.keeps_home && self.folders.is_hidden_in_home(&change.path);
                    is_under_any(&change.path, &self.kept) || is_real && !may_cache_the_spoofed_name
                };
                let (kept, mut discarded): (Vec<_>, Vec<_>) =
                    changes::list(view.layers()).into_iter().partition(keeps);
                if let Err(error) = kept.iter().try_for_each(Change::apply) {
                    let rescued = view.rescue(stage)?;
                    return Err(error.context(format!(
                        "the program's files are in {}, since they could not all be put in place",
                        rescued.display()
                    )));
                }
                for it in &discarded {
                    it.set_aside_if_code(&stage.path(BUILT));
                }
                let tags = discarded.iter().filter(|it| it.path.ends_with(folders::CACHE_TAG));
                let tags: Vec<_> = tags.map(|change| change.path.clone()).collect();
                discarded.retain(|it| {
                    it.is_worth_naming() && !self.folders.is_in_a_cache(&it.path, &tags)
                });
                let paths = discarded.into_iter().map(|change| (change.path, change.replaces));
                ending.guard.discarded = names::of(paths.collect(), &self.folders);
            }
        }
        stage.view_root = None;
        Ok(())
    }

    fn read_reports(&self, stage: &Stage) -> GuardRecord {
        let reports = fs::read(stage.path(guard::REPORTS)).unwrap_or_default();
        let (mut reports, mut refused) = (reports.as_slice(), Vec::new());
        let mut guarded = GuardRecord::default();
        while let Some(report) = Report::read(&mut reports) {
            match report {
                Report::RefusedWrite(path) => refused.push(path),
                Report::Input(_) => {}
                Report::RefusedNetwork => guarded.refused_network = true,
                Report::Unmonitored => {
                    guarded.unmonitored = true;
                    guarded.refused_unseen = matches!(self.files, Files::Landlock(_));
                    guarded.network_left_open =
                        stage.path(guard::NETWORK).exists() && super::ledger(stage).read_unknown;
                }
            }
        }
        // Python goes on without its bytecode, and some writes would be refused with no guard too.
        refused
            .retain(|path| !path.iter().any(|it| it == "__pycache__") && folders::may_change(path));
        let paths = refused.into_iter().map(|path| {
            let replaces = path.exists();
            (path, replaces)
        });
        GuardRecord { refused: names::of(paths.collect(), &self.folders), ..guarded }
    }
}

fn guard_files(
    stage: &mut Stage,
    folders: &Folders,
    kept: &[PathBuf],
    orders: &mut Orders,
) -> Result<Files> {
    match level() {
        Level::View => {
            // A file may be replaced, which a mount on it would prevent. It is kept at the end.
            orders.writable.extend(kept.iter().filter(|path| path.is_dir()).cloned());
            let view = View::build(stage, folders, &orders.writable).with_context(|| {
                format!(
                    "cannot set up the run's view of your files in {}",
                    stage.folder().display()
                )
            })?;
            orders.namespaces = view.namespaces();
            orders.writes = if view.is_whole() { Writes::Viewed } else { Writes::PartlyViewed };
            stage.view_root = Some(view.root()?);
            Ok(Files::View(view))
        }
        Level::Landlock(_) => {
            for path in kept {
                landlock::ensure_exists(path)?;
            }
            fs::create_dir(stage.path(guard::MADE_IN_SHM))?;
            orders.writable.extend(kept.iter().cloned().chain(landlock::redirected_streams()));
            orders.writes = Writes::Refused;
            stage.set_default(POCL_CACHE, stage.path("pocl"));
            Ok(Files::Landlock(orders.writable.clone()))
        }
        Level::Nothing(_) if env::var_os(UNGUARDED_VARIABLE).is_some_and(|it| it == "1") => {
            Ok(Files::Unguarded)
        }
        Level::Nothing(_) => bail!(
            "this machine has neither mount namespaces nor Landlock, so nothing would keep the \
            run's writes off your files. Add `--keep-writes /` to let them all through, or set \
            {UNGUARDED_VARIABLE}=1. One run with `--on cpu` or `--on gpu` needs neither"
        ),
    }
}

fn kept_paths(plan: &Plan, folders: &Folders) -> Result<Vec<PathBuf>> {
    // A shell leaves the tilde in `--keep-writes=~/cache`.
    let expand = |path: &PathBuf| match path.strip_prefix("~") {
        Ok(rest) => Ok(folders
            .home
            .as_ref()
            .context("`~` stands for the home folder, and there is none")?
            .join(rest)),
        Err(_) => Ok(path.clone()),
    };
    let mut kept = plan.kept_writes.iter().map(expand).collect::<Result<Vec<_>>>()?;
    let pocl = plan.program.env.get(POCL_CACHE).map(Into::into).or_else(|| env::var_os(POCL_CACHE));
    let is_only_a_cache = |folder: &PathBuf| {
        let mut own = folders.home.iter().chain([&folders.working]);
        folder.is_absolute() && !own.any(|own| own.starts_with(folder))
    };
    if let Some(folder) = pocl.map(PathBuf::from).filter(is_only_a_cache)
        && fs::create_dir_all(&folder).is_ok()
    {
        kept.push(folder);
    }
    kept.iter().map(|path| folders::resolve(path)).collect()
}

fn is_under_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
