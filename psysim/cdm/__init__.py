"""Cognitive diagnosis: Q-matrices, models, populations, EM, Gibbs and distance classifiers."""
