"""Talking to a model's server over HTTP, whatever its API. Providers are built on this."""
