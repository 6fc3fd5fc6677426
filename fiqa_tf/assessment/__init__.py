"""From a photo to a result: measures, verdict and advice. Nothing here imports TensorFlow."""
