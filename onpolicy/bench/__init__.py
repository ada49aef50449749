"""Speed against the stock environment and BenchMARL."""
