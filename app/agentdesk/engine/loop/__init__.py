"""The run loop: a turn, the prompts that it builds and the replies that it gets."""
