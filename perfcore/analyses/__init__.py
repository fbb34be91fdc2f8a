"""What the commands do: checking answers, and measuring."""
