"""The questions that perfcore answers, one in each module. An analysis returns reports, and prints none."""
