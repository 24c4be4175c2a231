"""The commands of the menus, by subject."""
