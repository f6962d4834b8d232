"""Matrix products: the operators, their kernels, and the choice and tuning of those kernels."""
