"""The stored formats, and what is derived from them for the tables and the site."""
