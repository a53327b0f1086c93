"""Gibbs samplers for DINA, DINO and probit G-DINA (Wang, Shi, Zhang and Xu, 2021)."""
