"""A synthetic y = 2x + 1 with noise, found twice: from the sums, and by walking down the bowl."""

from pathlib import Path

import sumsq

data = Path(__file__).with_name("line.csv")
exact = sumsq.ols("y ~ x", data)
print(exact)
exact.plot(path="line.png", residuals=True)

# The textbook's plain steps, from a poor first guess.
walk = sumsq.gradient_descent(
    "y ~ x", data, learning_rate=0.025, accelerate=False, standardize=False, start=[8, -1]
)
print(f"\nGradient descent converged at step {walk.steps:,}:\n{walk.coef}")
walk.plot("path", path="descent.png")
