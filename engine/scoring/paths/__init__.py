"""F and its gradient along the paths from a zeroed layer to the clean one."""
