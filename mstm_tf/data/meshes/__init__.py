"""The geometry of stretched, AMR, unstructured and moving meshes, independent of file formats."""
