//! One call, as Python or XLA hands it over. `_calls.py` has a class for each, whose fields are the options.

use warpsort::{Ascending, Descending, KeyOrder};

use crate::failure::{Failure, Result};
use crate::tensor::Tensor;
use crate::values::float_order_named;

pub struct Call<'a> {
    pub name: &'a str,
    pub options: Vec<(&'a str, Value<'a>)>,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
}

/// The value of an option. A flag is 0 or 1.
pub enum Value<'a> {
    Integer(i64),
    Integers(Vec<i64>),
    Word(&'a str),
}

impl Call<'_> {
    pub fn integer(&self, name: &str) -> Result<isize> {
        let Some(&Value::Integer(integer)) = self.option(name) else { return Err(self.lacks(name)) };
        Ok(integer as isize)
    }

    pub fn integers(&self, name: &str) -> Result<&[i64]> {
        let Some(Value::Integers(integers)) = self.option(name) else { return Err(self.lacks(name)) };
        Ok(integers)
    }

    pub fn word(&self, name: &str) -> Result<&str> {
        let Some(Value::Word(word)) = self.option(name) else { return Err(self.lacks(name)) };
        Ok(word)
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.integer(name)? != 0)
    }

    /// Its `float_order`, in this direction.
    pub fn order(&self, descending: bool) -> Result<KeyOrder> {
        let floats = float_order_named(self.word("float_order")?)?;
        Ok(if descending { Descending.with(floats) } else { Ascending.with(floats) })
    }

    pub fn lacks(&self, what: &str) -> Failure {
        Failure::Type(format!("the call `{}` lacks {what}", self.name))
    }

    fn option(&self, name: &str) -> Option<&Value<'_>> {
        self.options.iter().find(|option| option.0 == name).map(|option| &option.1)
    }
}
