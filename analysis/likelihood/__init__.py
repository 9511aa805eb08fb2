"""The probes, and the likelihood that is their sum."""
