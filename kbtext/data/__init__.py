"""Reading datasets, and encoding their labels as ids. Nothing here imports TensorFlow."""
