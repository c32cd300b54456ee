"""TensorFlow helpers that are independent of knowledge graphs."""
