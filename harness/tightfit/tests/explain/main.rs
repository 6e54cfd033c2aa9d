//! The cause of a failure, in words and as a page. `ci/checks/html` opens the page in a browser.

#[path = "../support/mod.rs"]
mod support;

mod causes;
mod command;
mod gave_up;
mod page;
mod reports;
mod symbols;

use support::{Project, Ran, build_c};

/// A project that can run `cu`, the CUDA program that does what its arguments say.
fn with_cu() -> Project {
    build_c("cu", &["-ldl"]);
    Project::new()
}

/// A dry run on an RTX 5080, where programs can have 15874 MiB and a context takes 308.
fn cu(flags: &str, steps: &str) -> Ran {
    with_cu().run(&format!("--on dry --device rtx-5080 {flags} -- cu {steps}"))
}

impl Ran {
    /// Exactly these, in this order.
    #[track_caller]
    fn causes(&self, kinds: &[&str]) -> &Self {
        let others = self.json["other_causes"].as_array().expect(&self.stderr);
        let all = [&self.json["cause"]].into_iter().chain(others);
        let found: Vec<_> = all.filter_map(|cause| cause["kind"].as_str()).collect();
        assert_eq!(found, kinds, "\n{}", self.stderr);
        self
    }
}
