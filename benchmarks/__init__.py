"""asv's view of the cases. These classes are today's code, and `perfcore` is the commit's."""
