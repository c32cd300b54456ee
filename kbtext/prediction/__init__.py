"""From scores to labeled answers, with their probabilities and explanations."""
