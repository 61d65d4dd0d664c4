"""The operating system: files, locks, logs, threads and processes."""
