//! Matches a call's values to the parameters of a declaration.

use std::mem::take;

use super::{Declaration, Param, Passing};
use crate::graph::{Value, default_device};
use crate::layout::{Device, Error, ErrorKind, Result, bail, ensure};

/// What other libraries call our options.
const SYNONYMS: [(&str, &str); 6] = [
    ("axis", "dim"),
    ("axes", "dim"),
    ("dims", "dim"),
    ("keepdims", "keepdim"),
    ("strides", "stride"),
    ("learningrate", "lr"),
];

/// One value for each parameter, in the declared order.
pub struct Arguments<'a> {
    params: &'static [(&'static str, Passing)],
    values: &'a mut Vec<Value>,
    /// Where plain arrays go when they stand for tensors.
    device: Device,
}

impl Arguments<'_> {
    /// Converts the value of a parameter to its type.
    #[inline(never)]
    pub fn take<'a, T: Param<'a>>(&mut self, index: usize) -> Result<T::Held> {
        let value = &mut self.values[index];
        match T::hold(value, self.device)? {
            Some(held) => Ok(held),
            None => Err(mismatch(self.params[index].0, T::EXPECTED, value)),
        }
    }
}

#[cold]
fn mismatch(name: &str, expected: &str, value: &Value) -> Error {
    Error::new(ErrorKind::Argument, format_args!("`{name}` must be {expected}, got {value}"))
}

#[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the bindings call ops by value"))]
impl Declaration {
    /// Calls the function with the values that a JavaScript caller wrote.
    pub(crate) fn invoke(&self, values: &mut Vec<Value>) -> Result<Value> {
        let device = values.iter().find_map(device_of).unwrap_or_else(default_device);
        let result =
            self.arrange(values).and_then(|()| (self.call)(&mut Arguments { params: self.params, values, device }));
        result.map_err(|error| if error.op().is_some() { error } else { error.in_op(self.name, Vec::new()) })
    }

    /// Rearranges `values` so that each parameter has exactly one.
    fn arrange(&self, values: &mut Vec<Value>) -> Result<()> {
        // Most calls have just their positional arguments.
        let is_plain = |(i, (_, passing)): (usize, &(_, Passing))| {
            if i < values.len() { *passing == Passing::Positional } else { *passing == Passing::Option }
        };
        if values.len() <= self.params.len() && self.params.iter().enumerate().all(is_plain) {
            values.resize_with(self.params.len(), Value::default);
            return Ok(());
        }
        let positional = self.params.iter().take_while(|(_, passing)| *passing == Passing::Positional).count();
        let in_place = self.params.iter().filter(|(_, passing)| *passing != Passing::Option).count();
        let required = in_place - self.params.iter().filter(|(_, passing)| *passing == Passing::Optional).count();
        while values.len() > positional && matches!(values.last(), Some(Value::Missing)) {
            values.pop();
        }
        let has_options = values.len() > positional && required < self.params.len();
        let options = match values.pop_if(|last| has_options && matches!(last, Value::Record(_))) {
            Some(Value::Record(options)) => options,
            _ => Vec::new(),
        };
        if required > positional {
            let rest = values.split_off(positional.min(values.len()));
            values.resize_with(positional, Value::default);
            let is_whole = self.params[positional].1 == Passing::Spread && rest.len() <= 1;
            values.push(if is_whole { rest.into_iter().next().unwrap_or_default() } else { Value::List(rest) });
        }
        let bare_dim = if values.len() > in_place { Some(self.bare_dim(values, required)?) } else { None };
        values.resize_with(self.params.len(), Value::default);
        if let Some((index, value)) = bare_dim {
            values[index] = value;
        }
        for (name, value) in options {
            let slot = &mut values[self.option(&name, required)?];
            if !matches!(value, Value::Missing) {
                ensure!(matches!(slot, Value::Missing), Argument, "`{name}` is given twice");
                *slot = value;
            }
        }
        Ok(())
    }

    /// Takes the one surplus value that may stand for a `dim` option, and returns it with that option's position.
    fn bare_dim(&self, values: &mut [Value], required: usize) -> Result<(usize, Value)> {
        let dim = self.params.iter().position(|&param| matches!(param, ("dim", Passing::Option)));
        match dim {
            Some(index) if values.len() == required + 1 => Ok((index, take(&mut values[required]))),
            _ => bail!(Argument, "takes {required} arguments{}, got {}", self.options_hint(required), values.len()),
        }
    }

    fn option(&self, name: &str, required: usize) -> Result<usize> {
        let options = &self.params[required..];
        if let Some(index) = options.iter().position(|(known, _)| *known == name) {
            return Ok(required + index);
        }
        let plain = name.to_ascii_lowercase().replace('_', "");
        let synonym = SYNONYMS.iter().find(|(foreign, _)| *foreign == plain).map(|(_, ours)| *ours);
        let meant = options.iter().find(|(known, _)| known.eq_ignore_ascii_case(&plain) || Some(*known) == synonym);
        ensure!(meant.is_none(), Argument, "unknown option `{name}`; write `{}`", meant.map_or("", |meant| meant.0));
        bail!(Argument, "unknown option `{name}`; it takes {required} arguments{}", self.options_hint(required))
    }

    fn options_hint(&self, required: usize) -> String {
        let names: Vec<_> = self.params[required..].iter().map(|(name, _)| *name).collect();
        if names.is_empty() { String::new() } else { format!(" and the options {{ {} }}", names.join(", ")) }
    }
}

fn device_of(value: &Value) -> Option<Device> {
    match value {
        Value::Tensor(tensor) => Some(tensor.device()),
        Value::List(items) => items.iter().find_map(device_of),
        _ => None,
    }
}
