"""Prints what TensorFlow makes of the record of tensorflow.rs, given in hex."""

import json
import sys

import tensorflow as tf

Ragged = tf.io.RaggedFeature
record = bytes.fromhex(sys.argv[1])
features = tf.io.parse_single_example(
    record,
    {
        "ints": tf.io.FixedLenFeature([5], tf.int64),
        "floats": tf.io.FixedLenFeature([2], tf.float32),
        "empty": Ragged(tf.int64),
    },
)
partitions = [
    Ragged.UniformRowLength(2),
    Ragged.ValueRowIds("rows"),
    Ragged.UniformRowLength(2),
]
_, lists = tf.io.parse_single_sequence_example(
    record,
    sequence_features={
        "none": tf.io.FixedLenSequenceFeature([], tf.int64),
        "values": Ragged(tf.int64, partitions=partitions, validate=True),
    },
)
context = tf.train.SequenceExample.FromString(record).context
result = {key: value.numpy().tolist() for key, value in features.items()}
result["name"] = context.feature[""].bytes_list.value[0].decode()
result["none"] = lists["none"].numpy().tolist()
result["splits"] = [
    level.numpy().tolist() for level in lists["values"].nested_row_splits
]
print(json.dumps(result))
