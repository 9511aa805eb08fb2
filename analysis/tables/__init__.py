"""The H(z) table: reading it, choosing its rows, and batches of its subsets or mocks."""
