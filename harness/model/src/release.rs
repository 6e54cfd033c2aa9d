//! CUDA's versions, and the PTX and the driver that go with each. They are in `releases.tsv`.

use std::fmt;
use std::str::FromStr;

macro_rules! versions {
    ($($(#[$meta:meta])* $name:ident;)*) => {$(
        wire_struct! {
            $(#[$meta])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
            pub struct $name {
                pub major: u32,
                pub minor: u32,
            }
        }

        impl FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
                Ok(Self { major: major.parse()?, minor: minor.parse()? })
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}.{}", self.major, self.minor)
            }
        }
    )*};
}

versions! {
    /// A toolkit's version, or the newest that a driver serves.
    CudaVersion;
    /// What follows `.version` in PTX.
    PtxVersion;
    /// A card's architecture, such as 8.6.
    #[derive(Default)]
    ComputeCapability;
}

struct ReleaseRow {
    cuda: CudaVersion,
    ptx: PtxVersion,
    driver: &'static str,
}

/// Oldest first.
fn releases() -> impl DoubleEndedIterator<Item = ReleaseRow> {
    include_str!("releases.tsv").lines().filter_map(|line| {
        let mut fields = line.split('\t');
        let (cuda, ptx) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        Some(ReleaseRow { cuda, ptx, driver: fields.next()? })
    })
}

impl ReleaseRow {
    fn branch(&self) -> Option<u32> {
        self.driver.split('.').next()?.parse().ok()
    }
}

impl CudaVersion {
    /// What a driver reports where no version is given.
    pub const NEWEST: Self = Self { major: 13, minor: 5 };

    /// From the form that the APIs use, such as 12020.
    pub fn of_number(number: u32) -> Self {
        Self { major: number / 1000, minor: number % 1000 / 10 }
    }

    pub fn number(self) -> u32 {
        self.major * 1000 + self.minor * 10
    }

    /// What a driver of this branch serves, such as 12.2 for 535. Windows numbers them alike.
    pub fn of_driver(branch: u32) -> Option<Self> {
        Some(releases().rfind(|release| release.branch() <= Some(branch))?.cuda)
    }

    /// The first Linux driver that serves this version, or else the newest known driver.
    pub fn driver(self) -> &'static str {
        releases().rfind(|release| release.cuda <= self).map_or("0", |release| release.driver)
    }

    /// The major number of [`Self::driver`]. `None` for a release that the table does not have yet.
    pub fn branch(self) -> Option<u32> {
        releases().find(|release| release.cuda >= self)?.branch()
    }
}

impl PtxVersion {
    /// The first CUDA that can read this version of PTX.
    pub fn needs(self) -> CudaVersion {
        // Since CUDA 11, CUDA's major version has been PTX's plus four.
        let later = CudaVersion { major: self.major.saturating_add(4), minor: self.minor };
        releases().find(|release| release.ptx >= self).map_or(later, |release| release.cuda)
    }

    /// From the first directive of a module's text.
    pub fn of_text(text: &[u8]) -> Option<Self> {
        let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
        let rest = lines.find_map(|line| line.strip_prefix(b".version"))?.trim_ascii_start();
        let number = rest.split(|byte| !byte.is_ascii_digit() && *byte != b'.').next()?;
        str::from_utf8(number).ok()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_order_and_ends_with_the_newest() {
        let rows = include_str!("releases.tsv").lines().filter(|line| !line.starts_with('#'));
        assert_eq!(releases().count(), rows.count());
        assert!(releases().map(|it| (it.cuda, it.ptx, it.branch())).is_sorted());
        assert_eq!(releases().next_back().map(|it| it.cuda), Some(CudaVersion::NEWEST));
    }

    #[test]
    fn ptx_and_drivers_lead_to_their_release() {
        for (ptx, cuda) in [("6.3", "10.0"), ("8.5", "12.5"), ("8.6", "12.7"), ("9.9", "13.9")] {
            let text = format!("// made by hand\n  .version {ptx} // so\n.target sm_75");
            assert_eq!(
                PtxVersion::of_text(text.as_bytes()).map(PtxVersion::needs),
                cuda.parse().ok()
            );
        }
        for (branch, cuda) in [(460, "11.2"), (472, "11.4"), (537, "12.2"), (591, "13.1")] {
            assert_eq!(CudaVersion::of_driver(branch), cuda.parse().ok());
        }
    }
}
