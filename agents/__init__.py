"""Agent classes and the strategies they plug in."""
