"""The logic of crawls: their scope, traps and visits, and the analysis of a sample."""
