"""The compiled solver, written for Numba. Only `sumsq.native` imports these modules, but for `layout`."""
