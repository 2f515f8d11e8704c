"""The benchmark behind bench/run. docs/performance.md describes its method."""
