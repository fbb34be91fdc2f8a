"""The file formats of stored results, and the data derived from them for tables and the website."""
