"""The code that the actions in `.github/actions` run, to comment on pull requests and open issues."""
