"""The field's opinion dynamics. Each is an agent's method, written as users write theirs."""
