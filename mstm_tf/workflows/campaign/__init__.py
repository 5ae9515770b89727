"""The workflow of `campaign`: its problem, its setup, its sources of runs and its loop."""
