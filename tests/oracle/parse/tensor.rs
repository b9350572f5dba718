//! Our results, in the JSON of the cases.

use serde_json::{Value as Json, json};
use tensorfeed::{
    bytes::Bytes,
    example::Value,
    ndarray::{Array, Dimension, arr0},
    tensor::{Ragged, Sparse},
};

pub(super) trait Scalar: Value {
    const DTYPE: &str;
    fn read(json: &Json) -> Self;
    fn write(&self) -> Json;
}

impl Scalar for i64 {
    const DTYPE: &str = "int64";
    fn read(json: &Json) -> Self {
        json.as_i64().unwrap()
    }
    fn write(&self) -> Json {
        json!(self)
    }
}

impl Scalar for f32 {
    const DTYPE: &str = "float";
    fn read(json: &Json) -> Self {
        json.as_str().unwrap().parse().unwrap()
    }
    /// Different floats print differently, zeros of either sign included, and NaN equals itself.
    fn write(&self) -> Json {
        json!(format!("{self:?}"))
    }
}

impl Scalar for Bytes {
    const DTYPE: &str = "bytes";
    fn read(json: &Json) -> Self {
        hex::decode(json.as_str().unwrap()).unwrap().into()
    }
    fn write(&self) -> Json {
        json!(hex::encode(self))
    }
}

/// Respells NumPy's floats as [`Scalar::write`] does.
pub(super) fn exact_floats(mut result: Json) -> Json {
    let groups = result.as_object_mut().unwrap().values_mut();
    for tensor in groups.flat_map(|group| group.as_object_mut().unwrap().values_mut()) {
        if tensor["dtype"] == "float" {
            for value in tensor["values"].as_array_mut().unwrap() {
                *value = f32::read(value).write();
            }
        }
    }
    result
}

pub(super) trait Tensor {
    fn json(self) -> Json;
}

fn with_values<'a, T: Scalar>(mut tensor: Json, values: impl IntoIterator<Item = &'a T>) -> Json {
    tensor["dtype"] = json!(T::DTYPE);
    tensor["values"] = values.into_iter().map(T::write).collect();
    tensor
}

impl<T: Scalar, D: Dimension> Tensor for Array<T, D> {
    fn json(self) -> Json {
        with_values(json!({ "kind": "dense", "shape": self.shape() }), &self)
    }
}

impl<T: Scalar> Tensor for Sparse<T> {
    fn json(self) -> Json {
        let indices: Vec<_> = self.indices().outer_iter().map(|index| index.to_vec()).collect();
        let layout = json!({ "kind": "sparse", "shape": self.shape(), "indices": indices });
        with_values(layout, self.values())
    }
}

impl<T: Scalar> Tensor for Ragged<T> {
    fn json(self) -> Json {
        let items = self.values().len() / self.inner_shape().iter().product::<usize>();
        let shape = [&[items], self.inner_shape()].concat();
        let layout =
            json!({ "kind": "ragged", "row_splits": self.nested_row_splits(), "shape": shape });
        with_values(layout, self.values())
    }
}

impl Tensor for i64 {
    fn json(self) -> Json {
        arr0(self).json()
    }
}

impl<V: Tensor, L: Tensor> Tensor for (V, L) {
    fn json(self) -> Json {
        let mut tensor = self.0.json();
        tensor["lengths"] = self.1.json();
        tensor
    }
}
