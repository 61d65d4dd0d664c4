"""Finding, loading, isolating and installing plugins."""
