//! What a measuring process reports, one line of JSON at a time.

use crate::digest::Digest;
use serde::{Deserialize, Serialize};

/// Sets a record apart from whatever a runtime prints.
const PREFIX: &str = "record ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Better {
    Lower,
    Higher,
    /// A figure that no ratio is taken of.
    Neither,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub unit: String,
    pub better: Better,
    pub value: f64,
    /// Of a kernel's output.
    pub digest: Option<Digest>,
}

impl Figure {
    pub fn new(name: &str, value: f64, unit: &str, better: Better) -> Self {
        Self { name: name.into(), unit: unit.into(), better, value, digest: None }
    }

    pub fn send(self) {
        Record::Figure(self).send();
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    Device(String),
    Figure(Figure),
}

impl Record {
    pub fn send(&self) {
        println!("\n{PREFIX}{}", serde_json::to_string(self).expect("records are plain data"));
    }

    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line.strip_prefix(PREFIX)?).ok()
    }
}

/// All that is known of one runtime.
#[derive(Default)]
pub struct Column {
    pub runtime: String,
    pub device: String,
    pub figures: Vec<Figure>,
    /// What did not run to its end.
    pub failures: Vec<String>,
}

impl Column {
    pub fn figure(&self, name: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.name == name)
    }
}
