"""The local web page of `explore`. `server.py` has its routes, and static/ its scripts."""
