"""Races tilemul against other matrix libraries; `make bench` runs it."""
