//! A network with one hidden layer, and its optimiser.
//!
//! The optimiser is SGD with momentum, written out here because those of candle-nn keep their state
//! private, and a run cannot go on exactly without that state.

use anyhow::{Context, Result, ensure};
use candle_core::{Device, Tensor, Var};
use tensorfeed::ElementRng;

use crate::data::{CLASSES, Digits, PIXELS};

const HIDDEN: usize = 32;
const LEARNING_RATE: f64 = 0.05;
const MOMENTUM: f64 = 0.9;

pub struct Model {
    parameters: [Parameter; 4],
}

struct Parameter {
    name: &'static str,
    value: Var,
    velocity: Tensor,
}

impl Model {
    /// The same first weights in every run.
    pub fn new() -> Result<Self> {
        // candle's generator cannot be seeded on the CPU.
        let mut rng = ElementRng::from_seed(1);
        let mut parameter = |name, rows: usize, columns: usize, bound: f64| -> Result<_> {
            let draws = (0..rows * columns).map(|_| (bound * rng.uniform(-1.0..1.0)) as f32);
            let value = Var::from_vec(draws.collect(), (rows, columns), &Device::Cpu)?;
            Ok(Parameter { name, velocity: value.zeros_like()?, value })
        };
        let parameters = [
            parameter("hidden.weight", PIXELS, HIDDEN, 0.25)?,
            parameter("hidden.bias", 1, HIDDEN, 0.0)?,
            parameter("output.weight", HIDDEN, CLASSES, 0.35)?,
            parameter("output.bias", 1, CLASSES, 0.0)?,
        ];
        Ok(Self { parameters })
    }

    /// Learns from one batch, and returns its loss. It blocks.
    pub fn step(&mut self, batch: &Digits) -> Result<f32> {
        let logits = self.logits(&batch.pixels)?;
        let wanted = logits.gather(&batch.labels.unsqueeze(1)?, 1)?.squeeze(1)?;
        let loss = (logits.log_sum_exp(1)? - wanted)?.mean_all()?;
        let value = loss.to_scalar::<f32>()?;
        // Going on would overwrite the last good snapshot with weights that are of no use.
        ensure!(value.is_finite(), "the loss is {value}: look for pixels that are not 0 to 16");

        let gradients = loss.backward()?;
        for Parameter { name, value, velocity } in &mut self.parameters {
            let gradient = gradients.get(value).with_context(|| format!("{name} is unused"))?;
            *velocity = ((&*velocity * MOMENTUM)? + gradient)?.detach();
            value.set(&(value.as_tensor() - (&*velocity * LEARNING_RATE)?)?)?;
        }
        Ok(value)
    }

    fn logits(&self, pixels: &Tensor) -> candle_core::Result<Tensor> {
        let [w1, b1, w2, b2] = self.parameters.each_ref().map(|p| p.value.as_tensor());
        pixels.matmul(w1)?.broadcast_add(b1)?.relu()?.matmul(w2)?.broadcast_add(b2)
    }

    /// The weights and the optimiser's state, in the safetensors format.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let tensors = self.parameters.iter().flat_map(|p| {
            [(p.name.to_owned(), p.value.as_tensor()), (velocity_key(p.name), &p.velocity)]
        });
        Ok(safetensors::serialize(tensors, None)?)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut tensors = candle_core::safetensors::load_buffer(bytes, &Device::Cpu)?;
        let mut model = Self::new()?;
        for Parameter { name, value, velocity } in &mut model.parameters {
            let mut take = |key: &str| {
                let found = tensors.remove(key).with_context(|| format!("{key} is missing"))?;
                let fits = found.shape() == value.shape() && found.dtype() == value.dtype();
                ensure!(fits, "{key} is {found:?}, but this model needs {:?}", value.as_tensor());
                Ok(found)
            };
            value.set(&take(name)?)?;
            *velocity = take(&velocity_key(name))?;
        }
        Ok(model)
    }
}

fn velocity_key(name: &str) -> String {
    format!("{name}.velocity")
}
