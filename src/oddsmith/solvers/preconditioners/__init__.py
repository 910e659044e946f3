"""Cheap approximations to the inverse Hessian."""
