"""From a user's source to parts: named columns of cells, as the source holds them."""
