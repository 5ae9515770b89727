"""Assembling runs from files that each hold a frame, a partition, a field or a restart."""
