//! From ndarray to candle without a copy.

use candle_core::{Device, Result, Tensor, WithDType};
use tensorfeed::ndarray::{Array, Dimension};

/// Hands the array's buffer to a tensor on the CPU.
///
/// Batches are in row-major order, as candle needs. Only an array that was transposed or sliced
/// afterwards has its values moved.
pub fn into_tensor<T: WithDType, D: Dimension>(array: Array<T, D>) -> Result<Tensor> {
    let (shape, len) = (array.shape().to_vec(), array.len());
    let values = if array.is_standard_layout() {
        let (mut values, offset) = array.into_raw_vec_and_offset();
        values.drain(..offset.unwrap_or(0));
        values.truncate(len);
        values
    } else {
        array.iter().copied().collect()
    };
    Tensor::from_vec(values, shape, &Device::Cpu)
}

#[cfg(test)]
mod tests {
    use candle_core::Storage;
    use tensorfeed::{
        example::{Example, FixedLen, Schema},
        ndarray::{array, s},
    };

    use super::*;

    #[test]
    fn a_parsed_batch_keeps_its_buffer() -> anyhow::Result<()> {
        let records = [[2.0, 4.0], [6.0, 8.0]].map(|x| Example::new().with("x", x).encode());
        let batch = Schema::new(FixedLen::<f32>::new("x").shape(2)).parse_batch(&records)?;
        let buffer = batch.as_ptr();

        let tensor = into_tensor(batch / 2.0)?;
        assert_eq!(tensor.to_vec2::<f32>()?, [[1.0, 2.0], [3.0, 4.0]]);
        let (storage, _) = tensor.storage_and_layout();
        let Storage::Cpu(storage) = &*storage else { panic!("the tensor is not on the CPU") };
        assert_eq!(storage.as_slice::<f32>()?.as_ptr(), buffer);
        Ok(())
    }

    #[test]
    fn other_layouts_keep_their_values() -> Result<()> {
        let array = array![[1_i64, 2], [3, 4], [5, 6]];
        let rows = |array| into_tensor(array)?.to_vec2::<i64>();
        assert_eq!(rows(array.clone().slice_move(s![1..2, ..]))?, [[3, 4]]);
        assert_eq!(rows(array.reversed_axes())?, [[1, 3, 5], [2, 4, 6]]);
        Ok(())
    }
}
