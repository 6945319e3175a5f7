"""Each feature coded once as a few readable bins, for every analysis that looks along features."""
