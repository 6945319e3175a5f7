"""Rankings: search results and recommendations, judged query by query."""
