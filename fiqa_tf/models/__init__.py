"""The networks, as Keras functional models from a 0-255 RGB image to raw heads."""
