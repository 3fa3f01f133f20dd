"""The one place that states the version. Reading the package's metadata costs 30 ms."""

VERSION = "0.1.0"
