"""Bundled weights, icons and samples."""
