"""Everyday tasks for the example agents, on a real model."""
