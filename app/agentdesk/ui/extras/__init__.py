"""The Extras screen."""
