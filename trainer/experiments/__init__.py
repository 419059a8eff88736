"""The papers' experiments and ablations."""
