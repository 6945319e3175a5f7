"""`demo`: the product at work on real data that ships with the package."""
