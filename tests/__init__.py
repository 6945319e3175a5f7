"""A package, so that the benchmarks import these and not the tests that a library installs."""
