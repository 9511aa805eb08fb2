"""What makes the flow quick to train, and good for a table's subsets and mocks."""
