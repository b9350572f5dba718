//! A classifier with one hidden layer, trained by plain gradient descent.

use ndarray::{Array1, Array2, Axis};
use tensorfeed::ElementRng;

struct Layer {
    weights: Array2<f32>,
    bias: Array1<f32>,
}

impl Layer {
    fn new(inputs: usize, outputs: usize, rng: &mut ElementRng) -> Self {
        let bound = (6.0 / inputs as f64).sqrt();
        let weight = || rng.uniform(-bound..bound) as f32;
        Self {
            weights: Array2::from_shape_simple_fn((inputs, outputs), weight),
            bias: Array1::zeros(outputs),
        }
    }

    fn forward(&self, input: &Array2<f32>) -> Array2<f32> {
        input.dot(&self.weights) + &self.bias
    }

    fn descend(&mut self, input: &Array2<f32>, gradient: &Array2<f32>, rate: f32) {
        self.weights.scaled_add(-rate, &input.t().dot(gradient));
        self.bias.scaled_add(-rate, &gradient.sum_axis(Axis(0)));
    }
}

pub(crate) struct Network {
    hidden: Layer,
    output: Layer,
}

impl Network {
    pub(crate) fn new(inputs: usize, hidden: usize, classes: usize, seed: u64) -> Self {
        let rng = &mut ElementRng::from_seed(seed);
        Self { hidden: Layer::new(inputs, hidden, rng), output: Layer::new(hidden, classes, rng) }
    }

    /// Takes one step on the cross-entropy of a batch, and returns that loss.
    pub(crate) fn learn(&mut self, images: &Array2<f32>, labels: &Array1<i64>, rate: f32) -> f32 {
        let features = self.features(images);
        let mut gradient = self.output.forward(&features);
        let mut loss = 0.0;
        for (mut row, &label) in gradient.rows_mut().into_iter().zip(labels) {
            let highest = row.fold(f32::MIN, |a, &b| a.max(b));
            row.mapv_inplace(|score| (score - highest).exp());
            row /= row.sum();
            loss -= row[label as usize].ln();
            row[label as usize] -= 1.0;
        }
        gradient /= labels.len() as f32;
        let inner = gradient.dot(&self.output.weights.t()) * features.mapv(|x| f32::from(x > 0.0));
        self.output.descend(&features, &gradient, rate);
        self.hidden.descend(images, &inner, rate);
        loss / labels.len() as f32
    }

    pub(crate) fn predict(&self, images: &Array2<f32>) -> Array1<i64> {
        self.output.forward(&self.features(images)).map_axis(Axis(1), |scores| {
            let best = (0..).zip(scores).max_by(|a, b| a.1.total_cmp(b.1));
            best.map_or(0, |(class, _)| class)
        })
    }

    fn features(&self, images: &Array2<f32>) -> Array2<f32> {
        self.hidden.forward(images).mapv_into(|x| x.max(0.0))
    }
}
