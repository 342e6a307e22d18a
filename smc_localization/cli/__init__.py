"""The smc command, one module per verb."""
