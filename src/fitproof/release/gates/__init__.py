"""The gates of a release, one module for each kind."""
