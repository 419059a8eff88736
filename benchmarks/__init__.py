"""Times and memory of each feature, through each interface: `python -m benchmarks`."""
