"""Trains on the digits with `model.fit`: `python train_keras.py FOLDER`."""

import sys

import keras
import numpy as np
import tensorfeed_example as feed


def main(folder: str) -> None:
    keras.utils.set_random_seed(7)
    model = keras.Sequential(
        [keras.Input((64,)), keras.layers.Dense(96, activation="relu"), keras.layers.Dense(10)]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.005), loss, metrics=["accuracy"])

    # Keras takes a generator, but no other iterator. The pipeline has more steps than it uses.
    batches = (batch for batch in feed.digits(f"{folder}/train-*", epochs=25))
    model.fit(batches, epochs=10, steps_per_epoch=100, shuffle=False, verbose=2)

    images, labels = map(np.concatenate, zip(*feed.digits(f"{folder}/test-*"), strict=True))
    print(f"accuracy: {model.evaluate(images, labels, verbose=0)[1]:.4f}")


if __name__ == "__main__":
    main(sys.argv[1])
