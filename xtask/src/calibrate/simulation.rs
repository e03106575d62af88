//! Simulates test suites with known catch rates, with the model's assumptions satisfied or violated.

use super::trials::{Trials, estimate_pooled, print_header};
use crate::result::TaskResult;
use fastrand::Rng;
use faultseed_estimate::{Experiment, compute_stratified_estimate};
use faultseed_model::statistics::ConfidenceLevel;
use std::iter::repeat_n;

const TRIAL_COUNT: u32 = 5000;

/// The expected numbers of seeds and real faults in one class, and the probabilities that each is caught.
#[derive(Clone, Copy)]
struct FaultClass {
    seeds: u64,
    seed_rate: f64,
    real: u64,
    real_rate: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum EstimationMethod {
    Pooled,
    Stratified,
    /// Uses `found = 0`, which is all that a passing suite shows.
    ZeroFound,
    /// Counts each seed five times, like five faults at one site with the same verdict.
    Clustered,
}

struct Scenario {
    name: &'static str,
    classes: Vec<FaultClass>,
    method: EstimationMethod,
    /// The assumptions hold, or their violation makes the bound conservative.
    sound: bool,
}

fn list_scenarios() -> Vec<Scenario> {
    use EstimationMethod::{Clustered, Pooled, Stratified, ZeroFound};
    let uniform = |seeds, real, rate| FaultClass { seeds, seed_rate: rate, real, real_rate: rate };
    let default_class = uniform(200, 50, 0.8);
    let other_mix = [uniform(160, 25, 0.9), uniform(40, 25, 0.3)];
    let sound = |name, classes: &[FaultClass], method| Scenario { name, classes: classes.into(), method, sound: true };
    let unsound = |name, classes: &[FaultClass], method| Scenario { sound: false, ..sound(name, classes, method) };
    vec![
        sound("Real faults are like the seeds", &[default_class], Pooled),
        sound("The same, with a weak suite (0.3)", &[uniform(200, 50, 0.3)], Pooled),
        sound("The same, with 20 seeds and 5 real faults", &[uniform(20, 5, 0.8)], Pooled),
        sound(
            "Easy (0.9) and hard (0.3) classes, both mixed 80:20",
            &[uniform(160, 40, 0.9), uniform(40, 10, 0.3)],
            Pooled,
        ),
        sound("Seeds 80:20, real faults 50:50, class by class", &other_mix, Stratified),
        sound("20% of the code unreached, its seeds missed", &[uniform(160, 40, 0.9), uniform(40, 10, 0.0)], Pooled),
        sound("10% of the seeds change nothing", &[uniform(180, 50, 0.8), uniform(20, 0, 0.0)], Pooled),
        sound("40 sites, one seed each", &[uniform(40, 50, 0.8)], Pooled),
        unsound(
            "Real faults are caught at 0.7, seeds at 0.8",
            &[FaultClass { real_rate: 0.7, ..default_class }],
            Pooled,
        ),
        unsound("Seeds 80:20, real faults 50:50, pooled", &other_mix, Pooled),
        unsound("20% of the code unreached, its seeds dropped", &[uniform(200, 40, 0.9), uniform(0, 10, 0.0)], Pooled),
        unsound("40 sites, five seeds each with one verdict", &[uniform(40, 50, 0.8)], Clustered),
        unsound("Caught faults were fixed and not counted", &[default_class], ZeroFound),
    ]
}

impl Scenario {
    /// Draws a class and a verdict for each fault. Returns `(fault count, caught count)` per class.
    fn draw_faults(&self, random: &mut Rng, select_parameters: fn(&FaultClass) -> (u64, f64)) -> Vec<(u64, u64)> {
        let slots = self.classes.iter().map(select_parameters).enumerate();
        let slots: Vec<_> = slots.flat_map(|(class, (count, rate))| repeat_n((class, rate), count as usize)).collect();
        let mut counts = vec![(0, 0); self.classes.len()];
        for _ in &slots {
            let (class, rate) = slots[random.usize(..slots.len())];
            counts[class].0 += 1;
            counts[class].1 += u64::from(random.f64() < rate);
        }
        counts
    }

    fn run_trials(&self, count: u32) -> Trials {
        let mut random = Rng::with_seed(1);
        let mut trials = Trials::default();
        for _ in 0..count {
            let seeds = self.draw_faults(&mut random, |class| (class.seeds, class.seed_rate));
            let real = self.draw_faults(&mut random, |class| (class.real, class.real_rate));
            let experiment = |((seeded, caught), (_, found))| Experiment { seeded, caught, found };
            let strata: Vec<Experiment> = seeds.into_iter().zip(real).map(experiment).collect();
            let sum = |part: fn(&Experiment) -> u64| strata.iter().map(part).sum::<u64>();
            let total = Experiment {
                seeded: sum(|stratum| stratum.seeded),
                caught: sum(|stratum| stratum.caught),
                found: sum(|stratum| stratum.found),
            };
            let estimate = match self.method {
                EstimationMethod::Pooled => estimate_pooled(total),
                EstimationMethod::ZeroFound => estimate_pooled(Experiment { found: 0, ..total }),
                EstimationMethod::Clustered => {
                    estimate_pooled(Experiment { seeded: 5 * total.seeded, caught: 5 * total.caught, ..total })
                }
                EstimationMethod::Stratified => {
                    let total = compute_stratified_estimate(&strata, ConfidenceLevel::default());
                    total.remaining.zip(total.upper_bound)
                }
            };
            trials.add(estimate, self.classes.iter().map(|class| class.real).sum::<u64>() - total.found);
        }
        trials
    }
}

/// Returns the names of the sound scenarios in which the bound undercovered.
pub fn print_results() -> TaskResult<Vec<String>> {
    print_header(&["Situation", "Sound"])?;
    let mut failures = Vec::new();
    for scenario in list_scenarios() {
        let trials = scenario.run_trials(TRIAL_COUNT);
        trials.print_row(&[scenario.name, if scenario.sound { "yes" } else { "no" }])?;
        failures.extend((scenario.sound && trials.is_undercovering()).then(|| scenario.name.to_owned()));
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use super::list_scenarios;

    #[test]
    fn bound_covers_exactly_in_the_sound_scenarios() {
        for scenario in list_scenarios() {
            assert_eq!(scenario.run_trials(1000).is_undercovering(), !scenario.sound, "{}", scenario.name);
        }
    }
}
