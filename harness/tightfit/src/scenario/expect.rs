//! What a scenario says must happen.

use schemars::JsonSchema;
use serde::Deserialize;
use tightfit_model::{is_launch, names_kernel};

use crate::outcome::{RanOn, Verdict};
use crate::run::FinishedRun;
use crate::text::yaml::{Either, OneOrMore};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expect {
    /// Any other verdict fails the scenario, a better one too. By default, any pass will do.
    pub verdict: Option<Verdict>,
    /// The first refused call.
    pub call: Option<String>,
    /// The code that it returned, as a number or by its name.
    #[schemars(with = "Option<Either<i32, String>>")]
    pub code: Option<String>,
    /// The kernel that it launched.
    pub kernel: Option<String>,
    /// Text that the command or a service prints. The line goes into the snapshot.
    #[serde(default)]
    pub stdout: OneOrMore<String>,
    #[serde(default)]
    pub stderr: OneOrMore<String>,
}

/// An expectation, which may be written as its verdict alone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "Either<Verdict, Expect>")]
#[schemars(inline)]
pub struct ExpectOrVerdict(pub Expect);

impl From<Either<Verdict, Expect>> for ExpectOrVerdict {
    fn from(written: Either<Verdict, Expect>) -> Self {
        Self(match written {
            Either::Short(verdict) => Expect { verdict: Some(verdict), ..Expect::default() },
            Either::Long(expect) => expect,
        })
    }
}

const STREAMS: [&str; 2] = ["stdout", "stderr"];

impl Expect {
    pub fn texts(&self) -> [Vec<String>; 2] {
        [self.stdout.0.clone(), self.stderr.0.clone()]
    }

    /// Each text asked for, with its stream and the line that holds it. A replay has no output.
    fn search<'a>(
        &'a self,
        finished: &'a FinishedRun,
    ) -> impl Iterator<Item = (&'static str, &'a str, Option<&'a str>)> {
        let streams = [&self.stdout, &self.stderr].into_iter().enumerate();
        streams.filter(|_| finished.outcome.ran_on != RanOn::Replay).flat_map(
            move |(stream, texts)| {
                texts.0.iter().map(move |text| {
                    (
                        STREAMS[stream],
                        text.as_str(),
                        finished.output.iter().find_map(|output| output[stream].line_with(text)),
                    )
                })
            },
        )
    }

    pub fn lines<'a>(&'a self, finished: &'a FinishedRun) -> Vec<(&'static str, &'a str)> {
        let mut lines: Vec<_> =
            self.search(finished).filter_map(|(stream, _, line)| Some((stream, line?))).collect();
        lines.dedup();
        lines
    }

    /// The ways in which the run was not as expected.
    pub fn unmet(&self, finished: &FinishedRun) -> Vec<String> {
        let outcome = &finished.outcome;
        let mut unmet = Vec::new();
        // A replay stops at a refusal, so it cannot show the recovery from it.
        let stopped_short = outcome.ran_on == RanOn::Replay
            && outcome.command.is_none()
            && outcome.refusal.is_some();
        let expected = self.verdict.unwrap_or_default();
        if !self.verdict.map_or(outcome.passes(), |verdict| verdict == outcome.verdict) {
            let hint = if stopped_short && expected == Verdict::Recovered {
                " (a replay cannot show a recovery)"
            } else {
                ""
            };
            unmet.push(format!(
                "expected the verdict `{}`, got `{}`{hint}",
                expected, outcome.verdict
            ));
        }
        let refusal = outcome.refusal.as_ref();
        let is_number = self.code.as_ref().is_some_and(|code| code.trim().parse::<i32>().is_ok());
        for (what, expected, got) in [
            ("call", self.call.clone(), refusal.map(|refusal| refusal.call.clone())),
            (
                "code",
                self.code.clone(),
                refusal
                    .map(|it| if is_number { it.code.to_string() } else { it.code_name.clone() }),
            ),
            ("kernel", self.kernel.clone(), refusal.and_then(|refusal| refusal.kernel.clone())),
        ] {
            match (expected, got) {
                (Some(expected), Some(got))
                    if !(expected.trim().eq_ignore_ascii_case(&got)
                        || names_kernel(&expected, &got)
                        || is_launch(expected.trim()) && is_launch(&got)) =>
                {
                    unmet.push(format!(
                        "expected the refused {what} to be `{expected}`, got `{got}`"
                    ));
                }
                (Some(expected), None) => {
                    unmet.push(format!("expected the refused {what} to be `{expected}`, got none"))
                }
                _ => {}
            }
        }
        let missing = self.search(finished).filter(|(_, _, line)| line.is_none());
        unmet.extend(missing.map(|(stream, text, _)| {
            format!("expected `{text}` on {stream}, and it was not printed")
        }));
        unmet
    }
}
