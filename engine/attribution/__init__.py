"""Integrated gradients: quadrature rules, the fast path and the plain reference."""
