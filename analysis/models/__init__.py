"""Cosmological models and their priors."""
