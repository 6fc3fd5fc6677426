"""Running checkpoints on LiteRT. Nothing here imports TensorFlow."""
