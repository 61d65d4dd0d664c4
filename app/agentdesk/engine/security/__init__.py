"""What may run unasked, and keeping secrets from models and tools."""
