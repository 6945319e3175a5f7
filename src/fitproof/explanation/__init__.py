"""What drives a model's predictions and its errors: one module for each way of looking."""
