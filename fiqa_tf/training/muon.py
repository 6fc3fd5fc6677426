"""Muon (Jordan et al., 2024) for convolution kernels, which Keras's own Muon leaves to AdamW."""

import keras
import tensorflow as tf

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_MOMENTUM = 0.95
_ADAM_RATE_SHARE = 0.4


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """About the same singular vectors, with all singular values near 1. For a matrix taller than wide."""
    a, b, c = _NEWTON_SCHULZ
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = a * matrix + matrix @ (b * gram + c * gram @ gram)
    return matrix


class Muon(keras.optimizers.Adam):
    """Hidden kernels take orthogonalised momentum steps; heads and biases take Adam's."""

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor) -> None:
        index = self._get_variable_index(variable)
        if len(variable.shape) != 4 or "head_" in self._trainable_variables[index].path:
            super().update_step(gradient, variable, learning_rate * _ADAM_RATE_SHARE)
            return
        momentum = _MOMENTUM * self._momentums[index] + gradient
        self.assign(self._momentums[index], momentum)
        matrix = tf.reshape(gradient + _MOMENTUM * momentum, (-1, variable.shape[-1]))
        step = 0.2 * max(matrix.shape) ** 0.5 * orthogonalised(matrix)  # as large as a step of Adam's
        self.assign_sub(variable, learning_rate * tf.reshape(step, variable.shape))
