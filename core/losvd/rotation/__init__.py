"""Rotation curves: from a velocity field to a posterior on a thin disk."""
