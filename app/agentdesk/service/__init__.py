"""What an interface asks for: running turns, and keeping sessions, drafts and agents."""
