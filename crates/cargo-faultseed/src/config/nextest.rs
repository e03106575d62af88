//! Reads from `.config/nextest.toml` which tests must run serially and which are excluded by default.

use super::filterset::Filterset;
use super::{Parsed, TestTool};
use crate::console;
use camino::Utf8Path;
use faultseed_model::files::read_text;
use faultseed_model::toml_file;
use faultseed_model::{Diagnostic, Test};
use serde::Deserialize;
use std::collections::BTreeMap;

const FILE: &str = ".config/nextest.toml";

#[derive(Clone, Default, Debug)]
pub struct NextestRules {
    serial: Vec<Parsed<Filterset>>,
    default_filter: Option<Parsed<Filterset>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
struct NextestFile {
    test_groups: BTreeMap<String, TestGroup>,
    profile: BTreeMap<String, NextestProfile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TestGroup {
    max_threads: toml::Value,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "kebab-case")]
struct NextestProfile {
    default_filter: Option<Parsed<Filterset>>,
    test_threads: Option<toml::Value>,
    overrides: Vec<ProfileOverride>,
    scripts: Vec<toml::Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ProfileOverride {
    filter: Option<Parsed<Filterset>>,
    test_group: Option<String>,
    threads_required: Option<toml::Value>,
}

impl NextestRules {
    /// Test groups apply with either `tool`, because running tests serially cannot change a correct verdict.
    pub fn load(root: &Utf8Path, tool: TestTool, jobs: usize) -> Result<NextestRules, Diagnostic> {
        let path = root.join(FILE);
        let parse_file = |text: Option<String>| toml_file::parse_toml::<NextestFile>(&path, &text.unwrap_or_default());
        let mut file = match read_text(&path).and_then(parse_file) {
            Err(diagnostic) if tool == TestTool::Cargo => {
                console::print_warning(&diagnostic.help("the test groups of this file are not used"));
                NextestFile::default()
            }
            file => file?,
        };
        let profile_names = std::env::var("NEXTEST_PROFILE").into_iter().chain(["default".into()]);
        let profiles: Vec<NextestProfile> = profile_names.filter_map(|name| file.profile.remove(&name)).collect();

        let is_below_job_count = |threads: &toml::Value| {
            threads.as_integer().is_some_and(|thread_limit| (1..jobs as i64).contains(&thread_limit))
        };
        let limits_concurrency = |rule: &&ProfileOverride| {
            let group = rule.test_group.as_ref().and_then(|name| file.test_groups.get(name));
            group.is_some_and(|group| is_below_job_count(&group.max_threads))
                || rule.threads_required.as_ref().is_some_and(|threads| threads.as_integer() != Some(1))
        };
        let all_tests: Parsed<Filterset> = "all()".parse().map_err(Diagnostic::internal)?;
        let limiting_overrides = profiles.iter().flat_map(|profile| &profile.overrides).filter(limits_concurrency);
        let mut rules = NextestRules {
            serial: limiting_overrides.map(|rule| rule.filter.as_ref().unwrap_or(&all_tests).clone()).collect(),
            default_filter: None,
        };
        let threads = profiles.iter().find_map(|profile| profile.test_threads.as_ref()?.as_integer());
        rules.serial.extend((threads == Some(1)).then_some(all_tests));
        if tool == TestTool::Nextest {
            rules.default_filter = profiles.iter().find_map(|profile| profile.default_filter.clone());
            if profiles.iter().any(|profile| !profile.scripts.is_empty()) {
                let diagnostic = Diagnostic::usage(format!("the scripts of `{FILE}` are not run"));
                console::print_warning(&diagnostic.help("run them first, and export the variables that they set"));
            }
        }
        Ok(rules)
    }

    pub fn is_serial(&self, test: &Test) -> bool {
        self.serial.iter().any(|set| set.value.holds(test) != Some(false))
    }

    pub fn default_filter(&self) -> Option<&Parsed<Filterset>> {
        self.default_filter.as_ref()
    }
}
