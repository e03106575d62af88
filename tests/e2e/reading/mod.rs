//! The commands that read a saved run.

mod html_report;
mod output_directory;
mod report;
mod show;

use crate::project::Project;
use faultseed_model::RunRecord;

/// Saves `record` in `directory`, and writes its source files into the project.
fn save_record(project: &Project, directory: &str, record: &RunRecord) {
    project.write(&format!("{directory}/run.json"), serde_json::to_vec(record).unwrap());
    for file in &record.files {
        project.write(file.path.as_str(), &file.text);
    }
}
