"""Trains, evaluates and exports the checkpoints that the application loads."""
