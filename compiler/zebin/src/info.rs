//! The `.ze_info` section, which describes each kernel in YAML.

use crate::Error;
use yaml_rust2::{Yaml, YamlLoader};

pub fn parse(text: &[u8]) -> Result<Yaml, Error> {
    let text = String::from_utf8_lossy(text);
    let documents = YamlLoader::load_from_str(text.trim_end_matches('\0'));
    let first = documents.map_err(|error| Error::Metadata(error.to_string()))?.into_iter().next();
    first.ok_or_else(|| Error::Metadata("it is empty".into()))
}

/// A mapping. An attribute that is absent has its default, which is nearly always zero.
#[derive(Clone, Copy)]
pub struct Attributes<'a>(pub &'a Yaml);

fn number<T: TryFrom<i64>>(value: &Yaml, key: &str) -> Result<T, Error> {
    let fitting = value.as_i64().and_then(|number| number.try_into().ok());
    fitting.ok_or_else(|| Error::Metadata(format!("`{key}` is missing or out of range")))
}

impl<'a> Attributes<'a> {
    pub fn child(self, key: &str) -> Self {
        Self(&self.0[key])
    }

    pub fn list(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.0[key].as_vec().into_iter().flatten().map(Self)
    }

    pub fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    pub fn flag(self, key: &str) -> bool {
        self.0[key].as_bool() == Some(true)
    }

    pub fn required<T: TryFrom<i64>>(self, key: &str) -> Result<T, Error> {
        number(&self.0[key], key)
    }

    pub fn optional<T: TryFrom<i64>>(self, key: &str) -> Result<Option<T>, Error> {
        let is_given = !self.0[key].is_badvalue() && self.0[key].as_i64() != Some(-1);
        is_given.then(|| self.required(key)).transpose()
    }

    pub fn number<T: TryFrom<i64> + Default>(self, key: &str) -> Result<T, Error> {
        self.optional(key).map(Option::unwrap_or_default)
    }

    /// `None` if all three are zero.
    pub fn triple(self, key: &str) -> Result<Option<[u32; 3]>, Error> {
        if self.0[key].is_badvalue() {
            return Ok(None);
        }
        let [x, y, z] = [0, 1, 2].map(|index| number(&self.0[key][index], key));
        Ok(Some([x?, y?, z?]).filter(|all| *all != [0; 3]))
    }
}
