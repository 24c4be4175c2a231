"""Plans, previews and tries hand edits, with the runs that this takes."""
