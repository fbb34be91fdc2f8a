"""Utilities that every layer uses: errors, atomic files, child processes, progress, units and masking."""
