"""Parameter sweeps and interventions."""
