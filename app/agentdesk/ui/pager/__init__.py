"""A scrolling view of long text, which lays out only the lines in view."""
