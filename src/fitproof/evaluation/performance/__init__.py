"""What the estimates come to: the verdict, its caveats, money, thresholds and comparisons."""
