"""The implementations of `sim.engine.Engine`. `sim.backends` imports each only on use."""
