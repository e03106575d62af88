//! Properties that the reports must have, checked on two saved runs and on variations of them.

mod estimates;
mod formats;
mod limits;
mod samples;
mod terminal;
mod unmeasured;
