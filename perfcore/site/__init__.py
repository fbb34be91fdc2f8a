"""The static website that perfcore builds from a folder of results."""
