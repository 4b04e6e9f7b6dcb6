"""Slump by rule of thumb."""

from curecast.design.properties import equivalent_water as equivalent_water
