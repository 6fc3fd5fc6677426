"""Photos to pixels, and pixels to aligned crops. Nothing here imports TensorFlow."""
