"""The open picture, its commands and its jobs."""
