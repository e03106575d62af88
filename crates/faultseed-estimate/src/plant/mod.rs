//! Plants unmarked faults in a copy of the workspace, to measure a review or a manual test campaign.

mod build_check;
mod copy;
mod key;
mod planter;
mod score;
mod selection;

pub use key::{PlantKey, PlantedFault};
pub use planter::{PlantDestination, PlantEvent, PlantRequest, plant_faults};
pub use score::{ReviewFinding, ReviewScore, parse_finding, read_findings, score_findings};
pub use selection::CONSPICUOUS_OPERATORS;
