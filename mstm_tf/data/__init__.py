"""Simulation files in, runs and TFRecord data sets out."""
