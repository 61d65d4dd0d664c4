"""Sessions as files: exporting them, and importing our own and other programs' exports."""
