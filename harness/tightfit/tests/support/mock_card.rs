//! A machine whose GPU is `programs/mock-card.c`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::{Project, Ran, build_c};

impl Project {
    /// Makes the mock the command's driver. Its memory is this project's alone.
    pub fn give_mock_card(&self, command: &mut Command) {
        let (driver, card) = (self.path("driver"), self.path("card"));
        if fs::create_dir(&driver).is_ok() {
            let library = build_c("mock-card", &["-shared", "-fPIC"]);
            // A copy, because the loader would take two links to one file for one library.
            fs::copy(&library, driver.join("libnvidia-ml.so.1")).unwrap();
            symlink(library, driver.join("libcuda.so.1")).unwrap();
            fs::create_dir(&card).unwrap();
        }
        build_c("cuda-take", &["-ldl"]);
        command.env("LD_LIBRARY_PATH", driver).env("MOCK_CARD", card);
    }

    /// As `tightfit`, with the mock's variables set as given.
    pub fn on_mock_card(&self, settings: &[(&str, &str)], arguments: &str) -> Ran {
        let mut command = self.command(shell_words::split(arguments).unwrap());
        self.give_mock_card(&mut command);
        self.finish(command.envs(settings.iter().copied()).output().unwrap())
    }
}
