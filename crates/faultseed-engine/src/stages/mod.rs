//! The state machine of a run: build, baseline, evaluation. A stage either continues or asks for another build.

mod baseline;
mod build;
mod build_config;
mod context;
mod evaluation;
mod machine;
mod matrix;

pub use baseline::TestedBuild;
pub use build_config::BuildConfig;
pub use context::{BuildContext, MODULE_CACHE_NAME, PlanAttempt};
pub use evaluation::{EvaluationStage, FaultVerdicts};
pub use machine::StateMachine;
pub use matrix::count_catches;
