//! The result type of all tasks.

pub type TaskResult<T = ()> = Result<T, Box<dyn std::error::Error>>;
