"""The Gaussian process for many tables, or for long ones."""
