"""What the menus do. Each class is a group of commands, and is handed only what it needs."""
