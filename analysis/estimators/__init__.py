"""The methods. `mcmc`, `gp`, `maf` and `exact` state them as their chapters do."""
