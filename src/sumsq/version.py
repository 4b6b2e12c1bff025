"""The version of sumsq."""

VERSION = "0.3.0"
