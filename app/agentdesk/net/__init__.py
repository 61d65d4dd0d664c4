"""HTTP: clients, downloads and the streams of model servers."""
