"""Connections to models' providers, and the record of what they exchanged."""
