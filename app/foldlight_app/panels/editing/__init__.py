"""The bar above the graph in which a hand edit is filled in, previewed and applied."""
