"""The swaynet command."""
