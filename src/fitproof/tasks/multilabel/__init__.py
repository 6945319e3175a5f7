"""Tags: any number of labels for each row."""
