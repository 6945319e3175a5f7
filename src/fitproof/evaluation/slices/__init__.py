"""Where does the model fail? Rules are proposed on one part of the data and judged on another."""
