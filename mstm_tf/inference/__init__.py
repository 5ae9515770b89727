"""The posterior of design parameters, given a measured gauge record."""
