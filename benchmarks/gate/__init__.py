"""The gate: every figure by which a change to tracking is judged. See docs/benchmarks.md."""
